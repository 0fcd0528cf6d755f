//===- Claims.h - Checks of what the IR claims ------------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_CLAIMS_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_CLAIMS_H

#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

namespace mlir::tir {

/// Proves that each loop in `root` may run as its kind says, within the limits.
/// Primitives and lowering both ask this, so what was accepted builds.
Outcome<> checkLoopKinds(Aliasing &aliasing, Operation *root);

/// The part of that which needs no dependence analysis: whether the extent and
/// the body of `loop` suit its kind.
Outcome<> checkLoopForm(ForOp loop);

/// Whether `expr` may differ between the lanes of the vectorized `loop`, which
/// run the loops inside it in step.
bool differsByLane(const IndexExpr &expr, ForOp loop);

/// Refuses a subscript or an iterator in `root` that is proved to leave its
/// range, and index arithmetic that overflows.
Outcome<> checkBounds(Operation *root);

/// The least size of dimension `dim` that holds all that `access` touches, if
/// constants settle it.
std::optional<int64_t> findReach(const Access &access, unsigned dim);

/// The dimensions in which the element `access` is not proved to be in bounds.
SmallVector<unsigned> findUnprovedDims(const Access &access);

/// Whether `access` is proved to stay inside its buffer.
bool staysInBounds(const Access &access);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_CLAIMS_H
