//===- Passes.h - Passes on the shape dialect -------------------*- C++ -*-===//

#ifndef TIR_DIALECT_SHAPE_TRANSFORMS_PASSES_H
#define TIR_DIALECT_SHAPE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/Pass.h"

namespace mlir::tir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tir/Dialect/Shape/Transforms/Passes.h.inc"

/// Replaces every constraint by a true witness: upstream's patterns, and one
/// for `shape.cstr_require`. Apply them with folding off, as
/// `walkAndApplyPatterns` does, since upstream's folders crash on some valid
/// programs.
void populateAssumeShapeConstraintsPatterns(RewritePatternSet &patterns);

/// Turns each `shape.func` into a `func.func`, and removes function libraries.
/// This is the first step of `--tir-lower-shape`. The func dialect must be
/// loaded.
void lowerShapeFunctions(ModuleOp module);

} // namespace mlir::tir

#endif // TIR_DIALECT_SHAPE_TRANSFORMS_PASSES_H
