//===- RewriteOnly.h - Patterns on some ops, and no others ------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_REWRITEONLY_H
#define TIR_LIB_CONVERSION_REWRITEONLY_H

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::tir {

/// Applies `patterns` to `ops` and to the ops that this makes. It folds no
/// other.
inline void rewriteOnly(ArrayRef<Operation *> ops, RewritePatternSet patterns) {
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_REWRITEONLY_H
