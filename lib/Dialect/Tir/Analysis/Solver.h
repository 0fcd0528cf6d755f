//===- Solver.h - Integer solutions of index conditions ---------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_SOLVER_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_SOLVER_H

#include "tir/Dialect/Tir/IR/IndexExpr.h"

namespace mlir::tir {

struct Solution {
  enum class Kind : uint8_t {
    /// Proved: the conditions cannot all hold.
    None,
    /// `values` satisfies the conditions.
    Found,
    /// Products of values leave the question open.
    Possible,
    /// The budget ran out.
    GaveUp,
  };

  Kind kind = Kind::None;
  SmallVector<std::pair<Atom, int64_t>, 0> values;

  bool mayExist() const { return kind != Kind::None; }
  /// The value of `expr` in a found solution. Leaves that no condition
  /// mentions are 0.
  int64_t evaluate(const IndexExpr &expr) const;
};

/// Looks for integer values of the leaves that satisfy all `conditions`, small
/// ones first. The work is bounded by a count of steps, not by a clock, so the
/// answer is the same on every machine.
Solution solve(ArrayRef<Condition> conditions);

/// While it lives, all the questions of this thread share one more budget. Past
/// that, each gives up at once.
class WorkLimit {
public:
  WorkLimit();
  WorkLimit(const WorkLimit &) = delete;
  WorkLimit &operator=(const WorkLimit &) = delete;
  ~WorkLimit();

  /// Whether any question has run out of this budget, or of its own.
  bool wasReached() const { return hasGivenUp; }

private:
  friend Solution solve(ArrayRef<Condition> conditions);
  WorkLimit *outer;
  int64_t remaining;
  bool hasGivenUp = false;
};

/// Whether `claim` is proved to hold wherever `facts` do.
bool implies(ArrayRef<Condition> facts, const Condition &claim);

/// `conditions` without those that follow from `facts` and the rest.
SmallVector<Condition> pruneImplied(ArrayRef<Condition> conditions,
                                    ArrayRef<Condition> facts);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_SOLVER_H
