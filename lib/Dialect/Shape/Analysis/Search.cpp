//===- Search.cpp - Whether formulas can all be true ----------------------===//
//
// The solver takes a conjunction. Disjunctions are left out until a solution
// breaks one, and only that one is split into its cases. Most facts are never
// split, because the first solution happens to keep them.
//
//===----------------------------------------------------------------------===//

#include "Search.h"

#include "Dialect/Tir/Analysis/Solver.h"

#include "mlir/IR/Block.h"
#include "llvm/ADT/DynamicAPInt.h"

using namespace mlir;
using namespace mlir::tir;

using Kind = Logic::Kind;

static constexpr unsigned kMaxSolverCalls = 256;

namespace {

class Search {
public:
  Search(const Logic &logic, MLIRContext *context)
      : logic(logic), context(context) {}

  struct Case {
    SmallVector<Condition> conditions;
    /// Disjunctions, and formulas of the kind NonZero.
    SmallVector<Formula> open;
  };

  void assume(Case &state, Formula formula) {
    const Logic::Node &node = logic.get(formula);
    if (node.kind == Kind::And)
      for (Formula part : node.parts)
        assume(state, part);
    else if (node.kind == Kind::Or || node.kind == Kind::NonZero)
      state.open.push_back(formula);
    else
      state.conditions.push_back(
          {toExpr(node.subject), node.kind == Kind::Zero});
  }

  bool canHold(Case state) {
    if (++solverCalls > kMaxSolverCalls)
      return true;
    SmallVector<Condition> conditions = signs;
    conditions.append(state.conditions);
    Solution solution = solve(conditions);
    if (solution.kind != Solution::Kind::Found)
      return solution.mayExist();
    auto *broken = llvm::find_if(
        state.open, [&](Formula open) { return !holds(open, solution); });
    if (broken == state.open.end())
      return true;
    const Logic::Node &node = logic.get(*broken);
    state.open.erase(broken);
    if (node.kind == Kind::NonZero)
      return llvm::any_of(Condition{toExpr(node.subject), true}.negate(),
                          [&](const Condition &side) {
                            Case next = state;
                            next.conditions.push_back(side);
                            return canHold(std::move(next));
                          });
    return llvm::any_of(node.parts, [&](Formula part) {
      Case next = state;
      assume(next, part);
      return canHold(std::move(next));
    });
  }

private:
  /// The solver's unknowns are values: here, arguments of a block of our own.
  Value getUnknown(const Monomial &monomial) {
    Value &unknown = unknowns[monomial];
    if (!unknown) {
      unknown = scratch.addArgument(IndexType::get(context),
                                    UnknownLoc::get(context));
      if (logic.isNonNegative(monomial))
        signs.push_back({IndexExpr(unknown)});
    }
    return unknown;
  }

  IndexExpr toExpr(const Polynomial &polynomial) {
    IndexExpr sum = polynomial.getOffset();
    for (const auto &[monomial, coefficient] : polynomial.getTerms())
      sum = sum + IndexExpr(Atom::variable(getUnknown(monomial)), coefficient);
    return sum;
  }

  bool holds(Formula formula, const Solution &solution) {
    const Logic::Node &node = logic.get(formula);
    auto partHolds = [&](Formula part) { return holds(part, solution); };
    if (node.kind == Kind::And)
      return llvm::all_of(node.parts, partHolds);
    if (node.kind == Kind::Or)
      return llvm::any_of(node.parts, partHolds);
    llvm::DynamicAPInt sum(node.subject.getOffset());
    for (const auto &[monomial, coefficient] : node.subject.getTerms())
      if (auto known = unknowns.find(monomial); known != unknowns.end())
        sum += llvm::DynamicAPInt(coefficient) *
               solution.evaluate(IndexExpr(known->second));
    if (node.kind == Kind::NonNegative)
      return sum >= 0;
    return (sum == 0) == (node.kind == Kind::Zero);
  }

  const Logic &logic;
  MLIRContext *context;
  Block scratch;
  std::map<Monomial, Value> unknowns;
  SmallVector<Condition> signs;
  unsigned solverCalls = 0;
};

} // namespace

bool tir::canAllHold(const Logic &logic, ArrayRef<Formula> formulas,
                     MLIRContext *context) {
  Search search(logic, context);
  Search::Case start;
  for (Formula formula : formulas)
    search.assume(start, formula);
  return search.canHold(std::move(start));
}
