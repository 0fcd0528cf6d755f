//===- HostCode.h - Calls and tables for the GPU runtimes -------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_GPU_NVVM_HOSTCODE_H
#define TIR_LIB_CODEGEN_GPU_NVVM_HOSTCODE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

#include <variant>

namespace mlir::tir {

/// The one module of kernels in `module`, or null.
gpu::GPUModuleOp findKernelModule(ModuleOp module);

/// The kernels, in the order by which the runtime numbers them.
SmallVector<LLVM::LLVMFuncOp> getKernels(gpu::GPUModuleOp module);

/// `kernel`, and the functions and globals that it uses, however indirectly.
SetVector<Operation *> findReachable(LLVM::LLVMFuncOp kernel,
                                     const SymbolTable &symbols);

/// `file:line:column`, or "".
std::string formatPlace(Location loc);

/// Builds ops of the LLVM dialect in a module, and the globals that they need.
class HostBuilder : public ImplicitLocOpBuilder {
public:
  /// A word of a table: a number, or the address of a symbol.
  using Word = std::variant<int64_t, StringRef>;

  explicit HostBuilder(ModuleOp module);

  /// Goes just before `op`, and takes its location.
  void moveTo(Operation *op);
  Type getPointerType() { return getType<LLVM::LLVMPointerType>(); }
  Value createInteger(int64_t value, unsigned bits = 64);
  Value createAddress(StringRef symbol);
  /// Room on the stack, made once for the function.
  Value createSlot(Type type, int64_t count = 1);
  Value createElementAddress(Value base, Type type, int64_t position);

  /// Calls the C function `name`. `result` may be null.
  Value call(StringRef name, Type result, ValueRange arguments);
  /// Calls one that takes the place first, and returns null or a diagnostic;
  /// and fails the call in that case.
  void callChecked(StringRef name, ValueRange arguments);
  /// Fails the call unless `problem`, a diagnostic with no place, is null. The
  /// place is added when checks are lowered.
  void checkHere(Value problem);

  /// These return the name of a new global. A text gets a 0 at its end.
  StringRef addText(StringRef text);
  StringRef addTable(ArrayRef<Word> words);
  /// The address of `kImageName`.
  Value createImageAddress();
  void defineImage(ArrayRef<Word> words);

  SymbolTable symbols;

private:
  void relay(Value problem, StringRef message);
  LLVM::GlobalOp createTable(StringRef name, ArrayRef<Word> words);

  llvm::StringMap<StringRef> texts;
};

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_NVVM_HOSTCODE_H
