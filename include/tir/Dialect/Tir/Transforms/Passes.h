//===- Passes.h - Passes on the tir dialect ---------------------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMS_PASSES_H
#define TIR_DIALECT_TIR_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::tir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_TRANSFORMS_PASSES_H
