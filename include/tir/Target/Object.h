//===- Object.h - From the LLVM dialect to machine code ---------*- C++ -*-===//

#ifndef TIR_TARGET_OBJECT_H
#define TIR_TARGET_OBJECT_H

#include "tir/Target/Cpu.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::tir {

enum class CodeFormat : uint8_t { Object, Assembly, LLVMIR };

/// Is told now and then how much of some work is done, from 0 to 1.
using Progress = function_ref<void(double)>;

/// Translates, optimizes and compiles the lowered `module` into a file in which
/// only `exported` are visible. Reports errors to the context, and then returns
/// null.
std::unique_ptr<llvm::MemoryBuffer>
generateCode(ModuleOp module, const Cpu &cpu, ArrayRef<std::string> exported,
             CodeFormat format = CodeFormat::Object, Progress progress = {});

} // namespace mlir::tir

#endif // TIR_TARGET_OBJECT_H
