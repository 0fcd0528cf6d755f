//===- Constraints.h - Judging and moving constraints -----------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_TRANSFORMS_CONSTRAINTS_H
#define TIR_LIB_DIALECT_SHAPE_TRANSFORMS_CONSTRAINTS_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace mlir::tir {

/// Whether `op` is a `shape.cstr_*`.
bool isConstraint(Operation *op);

struct Verdict {
  enum class Kind : uint8_t { Proved, Repeated, Open, False };

  /// A constraint, or a `shape.assuming`.
  Operation *op;
  Kind kind = Kind::Proved;
  /// For `Repeated`: the earlier constraint.
  Operation *original = nullptr;
  /// For `Open` and `False`: what a failure would say, with symbols for sizes.
  std::string message = "";
};

/// A verdict on each constraint that can run, in the order of the text. Emits
/// an error for each that is false, and for each `shape.assuming` of a false
/// witness, and then fails. With `mayRaise`, one that may not run gets a
/// warning instead, and counts as open: it is how a program raises an error.
FailureOr<SmallVector<Verdict, 0>> judgeConstraints(ModuleOp module,
                                                    bool mayRaise);

/// Whether `op` is in no branch, and in no loop that may be empty.
bool alwaysRuns(Operation *op);

/// Moves each constraint as early as is safe. Returns those that moved.
DenseSet<Operation *> hoistConstraints(ModuleOp module);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_TRANSFORMS_CONSTRAINTS_H
