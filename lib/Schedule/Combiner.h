//===- Combiner.h - How a reduction joins its terms -------------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_COMBINER_H
#define TIR_LIB_SCHEDULE_COMBINER_H

#include "Edit.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tir {

/// How `op` joins a term to a reduction, if it can.
std::optional<arith::AtomicRMWKind> getCombinerKind(Operation *op);

/// Joins two terms in that way.
Value combine(OpBuilder &builder, Location loc, arith::AtomicRMWKind kind,
              Value lhs, Value rhs);

/// A reduction whose terms may be taken in groups.
class Combiner {
public:
  /// What happens when the values of a selection, such as an argmax, are equal.
  enum class Tie : uint8_t { First, Last, Least, Greatest };

  /// Understands the body of `block`, apart from its init.
  static Outcome<Combiner> of(BlockOp block);

  /// The updates. In a selection, that of the value comes before the index.
  SmallVector<StoreOp, 2> stores;
  bool isSelection = false;
  Tie tie = Tie::First;
  /// In a selection: the value so far, and the value and the index of a term.
  Value best, value, index;
  /// Whether a selection may take a NaN. What follows then depends on the order
  /// of all the terms.
  bool takesNaN = false;

  /// What update `position` of a reduction that is no selection starts from; or
  /// each part of it, if it is complex.
  TypedAttr getIdentity(unsigned position) const;
  /// Joins the results `old` with those of a later group, just before `point`.
  SmallVector<Value> join(Edit &edit, Operation *point, ValueRange old,
                          ValueRange later) const;

  /// `result`, or a NaN if either of `first` and `second` is one.
  static Value keepNaN(Edit &edit, Operation *point, Value result, Value first,
                       Value second);

private:
  SmallVector<arith::AtomicRMWKind, 2> kinds;
  bool selectsGreatest = false, comparesUnsigned = false;
};

/// Whether the sum that `update` adds to starts from a constant other than -0,
/// and so never is -0. Any other must have -0 as its neutral term.
bool startsWithoutNegativeZero(StoreOp update);

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_COMBINER_H
