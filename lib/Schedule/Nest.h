//===- Nest.h - Helpers of the primitives that make blocks ------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_NEST_H
#define TIR_LIB_SCHEDULE_NEST_H

#include "Edit.h"

#include "tir/Dialect/Tir/Analysis/Box.h"
#include "tir/Schedule/Primitives.h"

namespace mlir::tir {

/// New loops that run through a box.
struct Nest {
  /// The op in the innermost loop before which the block goes.
  Operation *point;
  /// The point of the box that each iteration is at.
  SmallVector<IndexExpr, 0> indices;
  /// Which iterations are inside the box.
  SmallVector<Condition, 0> predicate;
};

/// Builds loops `ax0`, `ax1`, ... over `spans`, just before `point`.
Nest buildNest(Edit &edit, Operation *point, Location loc, ArrayRef<Span> spans,
               bool preserveUnitLoops);

/// The conditions of `predicate` that do not hold anyway at `point`, storable.
SmallVector<Condition>
finishPredicate(Edit &edit, ArrayRef<Condition> predicate, Operation *point);

/// The loops around `op` inside `scope`, outermost first. Refuses if anything
/// else is in between.
Outcome<Loops> getLoopsInside(Operation *op, Block *scope);

/// `name`, with a number after it if a block in the function of `op` has it.
std::string getFreshBlockName(Operation *op, const Twine &name);

/// Whether `op` is proved not to trap or leave a buffer, so that it may run
/// where it did not before.
bool isHarmless(Operation *op);

/// Refuses to run `moved` ahead of a check from `first` to `last`, which may be
/// all that keeps it from harm.
Outcome<> checkOvertaking(Operation *subject, Operation *moved,
                          Operation *first, Operation *last);

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_NEST_H
