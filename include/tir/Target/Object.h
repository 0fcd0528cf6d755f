//===- Object.h - From the LLVM dialect to machine code ---------*- C++ -*-===//

#ifndef TIR_TARGET_OBJECT_H
#define TIR_TARGET_OBJECT_H

#include "tir/Target/Cpu.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tir {

/// Translates, optimizes and compiles the lowered `module` into an object file
/// in which only `exported` is visible. Reports errors to the context, and then
/// returns null.
std::unique_ptr<llvm::MemoryBuffer>
compileToObject(ModuleOp module, const Cpu &cpu, StringRef exported);

} // namespace mlir::tir

#endif // TIR_TARGET_OBJECT_H
