//===- Support.h - The routines of Runtime/Support.mlir ---------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_LLVM_SUPPORT_H
#define TIR_LIB_CODEGEN_LLVM_SUPPORT_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::tir {

/// What --tir-plan-workspace calls in place of `malloc` and `free`. The second
/// also takes a block from the heap, since one op may free either.
inline constexpr StringLiteral kWorkspaceAllocFunction = "tir.temporary.alloc";
inline constexpr StringLiteral kWorkspaceFreeFunction = "tir.temporary.free";

/// A module declares this exactly if its program manages GPU memory itself.
inline constexpr StringLiteral kGpuEndFunction = "tirGpuEnd";

/// Calls support routines from a module, and copies in those that it calls.
class Support {
public:
  explicit Support(ModuleOp module);

  /// Calls `name`, and returns its result, if it has one.
  Value call(OpBuilder &builder, Location loc, StringRef name,
             ValueRange arguments);
  /// The address of a constant that holds `text` and a 0.
  Value getString(OpBuilder &builder, Location loc, StringRef text);
  /// A new context on the stack.
  Value createContext(OpBuilder &builder, Location loc);
  /// Whether the call that `context` belongs to has failed.
  Value hasFailed(OpBuilder &builder, Location loc, Value context);

  SymbolTable symbols;
  /// Set, after an error, if the module has a symbol that a routine needs.
  bool hasClash = false;

private:
  Operation *import(StringAttr name);

  OwningOpRef<ModuleOp> routines;
  DenseSet<StringAttr> imported;
  llvm::StringMap<LLVM::GlobalOp> strings;
};

/// A format for snprintf and its arguments, which print the place of `check`
/// and its message.
SmallVector<Value> formatMessage(Support &support, OpBuilder &builder,
                                 CheckOp check);

/// Gives `function`, whose body has moved to `inner`, a body that calls `inner`
/// and exits if that fails.
void buildExitingWrapper(Support &support, LLVM::LLVMFuncOp function,
                         LLVM::LLVMFuncOp inner, bool needsWorkspace);

/// Makes `function`, whose body has moved to `inner`, an EntryPoint.
void buildEntryPoint(Support &support, LLVM::LLVMFuncOp function,
                     LLVM::LLVMFuncOp inner, bool needsWorkspace);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_LLVM_SUPPORT_H
