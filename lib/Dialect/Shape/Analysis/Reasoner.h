//===- Reasoner.h - Walking a function, with what is known ------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_REASONER_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_REASONER_H

#include "Facts.h"
#include "SymbolicValues.h"

namespace mlir::tir {

/// Visits ops in order of dominance. At each, `facts` holds the conditions of
/// the branches and loops around it, and what the visitor added at the ops that
/// dominate it.
class Reasoner {
public:
  explicit Reasoner(MLIRContext *context) : facts(symbolic.logic, context) {}

  /// `visit` sees an op after its results are evaluated, and before its
  /// regions. It may change operands and add ops, but not erase any.
  void walk(Region &region, function_ref<void(Operation *)> visit);

  bool proves(Formula claim) { return facts.proves(claim); }
  bool refutes(Formula claim) { return proves(symbolic.logic.negate(claim)); }
  /// Whether the op being visited is proved never to run.
  bool isDead() { return refutes(symbolic.logic.allOf(path)); }

  SymbolicValues symbolic;
  Facts facts;

private:
  /// What holds whenever `block` is entered.
  Formula getEntryCondition(Block *block);
  Formula getLoopCondition(Operation *op, Block *body);

  SmallVector<Formula> path;
};

/// The condition of a `tir.check`, `tir.assume` or `cf.assert`; null for other
/// ops.
Value getAssertedCondition(Operation *op);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_REASONER_H
