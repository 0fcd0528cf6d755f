//===- IndexValues.h - What is known of index values ------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_INDEXVALUES_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_INDEXVALUES_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// Rewrites `expr` over loop variables, buffer sizes and opaque values, by
/// looking through block iterators and index arithmetic. What may wrap is an
/// opaque value. If `within` is given, the iterators of blocks outside it stay.
IndexExpr resolve(const IndexExpr &expr, Block *within = nullptr);

/// The same for a subscript, which is an ideal integer: it is out of bounds if
/// a sum or a product in it overflows. So `i * n + j` is not opaque for any
/// `n`. A hash with a large constant, or one that is also divided, still is.
IndexExpr resolveSubscript(const IndexExpr &expr, Block *within = nullptr);

/// Whether `value`, as an operand of an arith op, may differ from what it
/// resolves to. Only an iterator can, whose binding may not fit in 64 bits.
bool mayWrap(Value value);

/// The resolved size of each dimension of `buffer`.
SmallVector<IndexExpr> getShape(Value buffer);

/// The first `memref.dim` that gives `dim` and is available at `point`, or
/// null.
Value findDimValue(const Atom &dim, Operation *point);

/// Inclusive bounds, where they are known.
struct Interval {
  std::optional<int64_t> min, max;

  bool isWithin(int64_t low, int64_t high) const {
    return min && max && *min >= low && *max <= high;
  }
};

/// Bounds on `expr` that follow from the extents of loops alone.
Interval getInterval(const IndexExpr &expr);

inline bool isNonNegative(const IndexExpr &expr) {
  return getInterval(expr).min.value_or(-1) >= 0;
}

/// The truth of `condition`, if the extents of loops settle it.
std::optional<bool> decide(const Condition &condition);

/// Removes the divisions that the extents of loops make needless, such as that
/// in `(i * 4 + j) floordiv 4` for `j` in 4.
IndexExpr simplify(const IndexExpr &expr);

/// Whether `value` is defined in `scope`, at any depth, or is its argument.
bool isDefinedIn(Value value, Block *scope);

/// Whether `value` may change during one run of `scope`.
bool variesIn(Value value, Block *scope);

/// Whether an op just before `op` could use `value`.
bool isAvailableAt(Value value, Operation *op);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_INDEXVALUES_H
