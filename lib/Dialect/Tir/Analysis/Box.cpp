//===- Box.cpp - The tile that footprints touch ---------------------------===//

#include "Box.h"

#include "IndexValues.h"
#include "Solver.h"

using namespace mlir;
using namespace mlir::tir;

using ValueTest = function_ref<bool(Value)>;

bool tir::isLinear(const IndexExpr &expr) {
  return expr.isValid() && !expr.anyAtom([](const Atom &atom) {
    return !atom.isLeaf() && !atom.getRhs().asConstant();
  });
}

static IndexExpr getAtomExtreme(const Atom &atom, bool greatest,
                                ValueTest isInner) {
  if (!IndexExpr(atom).anyValue(isInner))
    return atom;
  if (atom.isLeaf()) {
    if (ForOp loop = ForOp::getOwner(atom.getValue()))
      return greatest ? getExtreme(resolve(loop.getExtent()) - 1, true, isInner)
                      : 0;
    Interval range = getInterval(atom);
    std::optional<int64_t> bound = greatest ? range.max : range.min;
    return bound ? *bound : IndexExpr::invalid();
  }

  const IndexExpr &by = atom.getRhs();
  if (atom.getKind() == Atom::Kind::Mod)
    return greatest ? getExtreme(by - 1, true, isInner) : 0;
  IndexExpr lhs = getExtreme(atom.getLhs(), greatest, isInner);
  if (atom.getKind() == Atom::Kind::Mul) {
    IndexExpr rhs = getExtreme(by, greatest, isInner);
    return lhs * rhs;
  }
  if (by.anyValue(isInner))
    return IndexExpr::invalid();
  if (by.asConstant())
    return simplify(lhs.floorDiv(by));
  // The ends of a fused loop, 0 and `n * by - 1`, need no division.
  if (lhs == 0)
    return 0;
  IndexExpr end = lhs + 1;
  if (const Atom *product = end.asAtom();
      product && product->getKind() == Atom::Kind::Mul &&
      product->getRhs() == by)
    return product->getLhs() - 1;
  return lhs.floorDiv(by);
}

IndexExpr tir::getExtreme(const IndexExpr &expr, bool greatest,
                          ValueTest isInner) {
  if (!expr.isValid())
    return expr;
  IndexExpr sum = expr.getOffset();
  for (const auto &[coefficient, atom] : expr.getTerms())
    sum = sum + getAtomExtreme(atom, greatest == (coefficient > 0), isInner) *
                    coefficient;
  return sum;
}

/// Appends upper bounds on `expr`: the one from the loops alone, then those
/// from guards. Adding a guard, which is never negative, cannot lower `expr`,
/// and may cancel its inner terms.
static void addCeilings(const IndexExpr &expr, ArrayRef<Condition> guards,
                        ValueTest isInner, SmallVectorImpl<IndexExpr> &bounds) {
  constexpr size_t kMaxBounds = 32;
  IndexExpr bound = getExtreme(simplify(expr), true, isInner);
  if (bound.isValid() && !llvm::is_contained(bounds, bound))
    bounds.push_back(bound);

  auto isInnerTerm = [&](const Term &term) {
    return IndexExpr(term.atom).anyValue(isInner);
  };
  for (const Condition &guard : guards) {
    IndexExpr inner = guard.expr.selectTerms(isInnerTerm);
    if (inner.getTerms().empty() || bounds.size() >= kMaxBounds)
      continue;
    const Term &lead = inner.getTerms().front();
    int64_t factor = -expr.getCoefficient(lead.atom) / lead.coefficient;
    if (factor == 0 || (factor < 0 && !guard.isEquality))
      continue;
    IndexExpr raised = expr + guard.expr * factor;
    if (llvm::all_of(inner.getTerms(), [&](const Term &term) {
          return raised.getCoefficient(term.atom) == 0;
        }))
      addCeilings(raised, guards, isInner, bounds);
  }
}

namespace {

class BoxBuilder {
public:
  BoxBuilder(ArrayRef<Footprint> footprints, Operation *point,
             ArrayRef<Value> widened)
      : footprints(footprints), isInner([point, widened](Value value) {
          return llvm::is_contained(widened, value) ||
                 !isAvailableAt(value, point);
        }) {
    for (const Footprint &footprint : footprints)
      facts.push_back(footprint.domain.getConditions());
  }

  Span getSpan(unsigned dim, const IndexExpr &size) {
    SmallVector<IndexExpr> floors = getBounds(dim, -1);
    SmallVector<IndexExpr> ceilings = getBounds(dim, 1);

    // The tightest pair a constant apart, or else the simplest pair.
    Span best = Span::whole(size);
    std::optional<std::tuple<int, int64_t>> bestCost;
    for (const IndexExpr &floor : floors) {
      for (const IndexExpr &ceiling : ceilings) {
        IndexExpr extent = simplify(ceiling - floor + 1);
        std::optional<int64_t> most = getInterval(extent).max;
        std::tuple<int, int64_t> cost(!most, most.value_or(extent.getSize()));
        if (!extent.isValid() || (bestCost && *bestCost <= cost))
          continue;
        bestCost = cost;
        best.min = floor;
        best.extent = most ? std::max<int64_t>(*most, 0) : extent;
      }
    }
    best.floors.assign(floors.begin(), floors.end());
    best.ceilings.assign(ceilings.begin(), ceilings.end());
    return best;
  }

  /// What each footprint needs of the outer values in order to run at all.
  SmallVector<Condition, 0> getConditions() {
    SmallVector<Condition, 0> conditions;
    for (const Condition &fact : facts.front()) {
      Condition needed = {getExtreme(fact.expr, true, isInner)};
      if (!fact.expr.anyValue(isInner))
        needed = fact;
      if (needed.expr.isValid() && decide(needed) != true &&
          llvm::all_of(facts, [&](auto &all) { return implies(all, needed); }))
        conditions.push_back(needed);
    }
    return conditions;
  }

private:
  /// Lower (`sign` -1) or upper bounds on dimension `dim` of all footprints.
  SmallVector<IndexExpr> getBounds(unsigned dim, int64_t sign) {
    SmallVector<IndexExpr> guesses, bounds;
    for (const Footprint &footprint : footprints)
      addCeilings(footprint.indices[dim] * sign, footprint.domain.guards,
                  isInner, guesses);
    auto holds = [&](const IndexExpr &bound) {
      for (auto [footprint, known] : llvm::zip_equal(footprints, facts))
        if (!implies(known, Condition::lessEqual(footprint.indices[dim] * sign,
                                                 bound)))
          return false;
      return true;
    };
    for (const IndexExpr &guess : guesses)
      if (holds(guess))
        bounds.push_back(guess * sign);
    return bounds;
  }

  ArrayRef<Footprint> footprints;
  std::function<bool(Value)> isInner;
  SmallVector<SmallVector<Condition>, 0> facts;
};

} // namespace

Box tir::computeBox(ArrayRef<Footprint> footprints, Operation *point,
                    ArrayRef<IndexExpr> shape, ArrayRef<Value> widened) {
  BoxBuilder builder(footprints, point, widened);
  Box box = {{}, builder.getConditions()};
  for (auto [dim, size] : llvm::enumerate(shape))
    box.spans.push_back(builder.getSpan(dim, size));
  return box;
}
