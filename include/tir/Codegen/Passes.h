//===- Passes.h - The steps from scheduled tir to LLVM ----------*- C++ -*-===//

#ifndef TIR_CODEGEN_PASSES_H
#define TIR_CODEGEN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tir/Codegen/Passes.h.inc"

} // namespace mlir::tir

#endif // TIR_CODEGEN_PASSES_H
