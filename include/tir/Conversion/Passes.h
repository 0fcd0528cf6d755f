//===- Passes.h - Passes from tir toward LLVM -------------------*- C++ -*-===//

#ifndef TIR_CONVERSION_PASSES_H
#define TIR_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tir/Conversion/Passes.h.inc"

/// Rewrites the math functions of `f32` and `f64` scalars and vectors as
/// `--tir-approximate-math` does, whatever the CPU.
void populateApproximateMathPatterns(RewritePatternSet &patterns);

} // namespace mlir::tir

#endif // TIR_CONVERSION_PASSES_H
