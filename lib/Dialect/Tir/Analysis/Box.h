//===- Box.h - The tile that footprints touch -------------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_BOX_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_BOX_H

#include "tir/Dialect/Tir/Analysis/Access.h"

namespace mlir::tir {

/// One dimension of a box: the indices `min + [0, extent)` that are also no
/// less than any of `floors` and no greater than any of `ceilings`. Keeping
/// these apart lets the extent be constant when the last tile is cut short.
struct Span {
  IndexExpr min;
  IndexExpr extent;
  SmallVector<IndexExpr, 0> floors;
  SmallVector<IndexExpr, 0> ceilings;

  static Span whole(const IndexExpr &size) { return {0, size, {}, {}}; }
};

struct Box {
  SmallVector<Span, 0> spans;
  /// Hold whenever any point is touched.
  SmallVector<Condition, 0> conditions;
};

/// A box around the points that `footprints` touch as the loops at and after
/// `point` run, in terms of the values that are available at `point`. A
/// dimension that cannot be bounded gets its whole size from `shape`. The loops
/// whose variables are in `widened` run through all their iterations too.
Box computeBox(ArrayRef<Footprint> footprints, Operation *point,
               ArrayRef<IndexExpr> shape, ArrayRef<Value> widened = {});

/// The least or greatest value of `expr` as the variables that `isInner`
/// accepts run through their loops, in terms of the other variables. Invalid if
/// there is none. Only a guess unless `isLinear(expr)`.
IndexExpr getExtreme(const IndexExpr &expr, bool greatest,
                     function_ref<bool(Value)> isInner);

/// Whether `expr` multiplies and divides by constants only.
bool isLinear(const IndexExpr &expr);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_BOX_H
