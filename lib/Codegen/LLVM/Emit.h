//===- Emit.h - The two halves of generateCode ------------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_LLVM_EMIT_H
#define TIR_LIB_CODEGEN_LLVM_EMIT_H

#include "Target/Backends.h"
#include "tir/Target/Object.h"

#include "llvm/IR/Module.h"

namespace mlir::tir {

/// The lowered `module` as LLVM IR, in which each definition but `exported` is
/// internal, and has a name that no C function can have.
std::unique_ptr<llvm::Module> translate(ModuleOp module, const Cpu &cpu,
                                        ArrayRef<std::string> exported,
                                        llvm::LLVMContext &context);

/// Optimizes and compiles `module`. Reports an error at `loc`, and then returns
/// null.
std::unique_ptr<llvm::MemoryBuffer>
emitCode(llvm::Module &module, const Cpu &cpu, CodeFormat format, Location loc);

std::unique_ptr<llvm::MemoryBuffer> emitCode(llvm::Module &module,
                                             llvm::TargetMachine &machine,
                                             CodeFormat format, Location loc,
                                             Progress progress = {});

/// The names that an object file uses but does not define.
std::vector<std::string> getImports(llvm::MemoryBufferRef object);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_LLVM_EMIT_H
