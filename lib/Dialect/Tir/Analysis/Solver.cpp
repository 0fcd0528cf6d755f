//===- Solver.cpp - Integer solutions of index conditions -----------------===//
//
// Each atom becomes a column of a linear system. That is exact for division by
// a constant. A product of values, as a symbolic split or fuse makes, is a free
// column at first. Only when a solution orders two products against their
// factors is the question split into cases that rule that solution out.
//
//===----------------------------------------------------------------------===//

#include "Solver.h"

#include "Solver/LinearSystem.h"

#include "IndexValues.h"

using namespace mlir;
using namespace mlir::tir;

using Kind = Solution::Kind;
using Int = LinearSystem::Int;
using Case = SmallVector<Condition>;

/// Tableau cells that one question may visit: some tens of milliseconds.
static constexpr int64_t kBudget = 3'000'000;
/// Those that the questions under a WorkLimit may visit: under a second.
/// Setting a question up counts as so many cells for each part of its
/// conditions.
static constexpr int64_t kSharedBudget = 60'000'000, kCellsPerPart = 40;
static constexpr unsigned kMaxCaseDepth = 16;

namespace {

/// A linear system with a column for each atom.
class Flattener {
public:
  void add(const Condition &condition) {
    LinearSystem::Row row = flatten(condition.expr);
    row.isEquality = condition.isEquality;
    system.addRow(std::move(row));
  }

  /// The value of `expr` in the point found, with each atom read off its
  /// column.
  Int evaluate(const IndexExpr &expr) const {
    Int sum(expr.getOffset());
    for (const auto &[coefficient, atom] : expr.getTerms())
      sum += system.getValue(llvm::find(atoms, atom) - atoms.begin()) *
             coefficient;
    return sum;
  }

  LinearSystem system;
  std::vector<Atom> atoms;

private:
  LinearSystem::Row flatten(const IndexExpr &expr) {
    LinearSystem::Row row;
    row.constant = Int(expr.getOffset());
    for (const auto &[coefficient, atom] : expr.getTerms())
      row.add(getColumn(atom), Int(coefficient));
    return row;
  }

  unsigned addColumn(const Atom &atom) {
    atoms.push_back(atom);
    return system.addColumn();
  }

  unsigned getColumn(const Atom &atom) {
    if (auto known = llvm::find(atoms, atom); known != atoms.end())
      return known - atoms.begin();
    if (atom.isLeaf()) {
      unsigned column = addColumn(atom);
      Interval range = getInterval(atom);
      if (range.min)
        add(Condition::lessEqual(*range.min, atom));
      if (range.max)
        add(Condition::lessEqual(atom, *range.max));
      return column;
    }

    const IndexExpr &lhs = atom.getLhs(), &rhs = atom.getRhs();
    LinearSystem::Row dividend = flatten(lhs);
    flatten(rhs);
    if (!atom.isDivision())
      return addColumn(atom);
    unsigned quotient = addColumn(atom.withKind(Atom::Kind::FloorDiv));
    unsigned remainder = addColumn(atom.withKind(Atom::Kind::Mod));
    system.addRow({{{remainder, Int(1)}}, Int(0)});
    if (std::optional<int64_t> by = rhs.asConstant()) {
      system.addRow({{{remainder, Int(-1)}}, Int(*by - 1)});
      dividend.add(quotient, Int(-*by));
      dividend.add(remainder, Int(-1));
      dividend.isEquality = true;
      system.addRow(std::move(dividend));
      // The digit `x / a % b` of a fused loop leaves `x / (a * b)` to the next.
      IndexExpr own = atom.withKind(Atom::Kind::FloorDiv),
                rest = lhs.floorDiv(*by);
      if (rest != own && rest.isValid())
        add(Condition::equal(own, rest));
      // And `x % (a * b)` ends in the digit `x % b`.
      if (const Atom *low = lhs.asAtom();
          low && low->getKind() == Atom::Kind::Mod &&
          low->getRhs().asConstant().value_or(1) % *by == 0)
        add(Condition::equal(atom.withKind(Atom::Kind::Mod),
                             low->getLhs().mod(*by)));
    }
    return atom.getKind() == Atom::Kind::Mod ? remainder : quotient;
  }
};

/// `value == multiplier * factor`.
struct Product {
  IndexExpr value, multiplier, factor;
};

} // namespace

/// The ways in which the divisions by values in `conditions` can go.
static SmallVector<SmallVector<Case>>
getDivisionCases(ArrayRef<Condition> conditions) {
  SmallVector<Atom> quotients;
  for (const Condition &condition : conditions)
    condition.expr.anyAtom([&](const Atom &atom) {
      if (atom.isDivision() && !atom.getRhs().asConstant())
        if (Atom quotient = atom.withKind(Atom::Kind::FloorDiv);
            !llvm::is_contained(quotients, quotient))
          quotients.push_back(quotient);
      return false;
    });

  SmallVector<IndexExpr> divisors;
  SmallVector<SmallVector<Case>> choices;
  for (const Atom &quotient : quotients) {
    const IndexExpr &dividend = quotient.getLhs(), &by = quotient.getRhs();
    size_t index = llvm::find(divisors, by) - divisors.begin();
    if (index == divisors.size()) {
      divisors.push_back(by);
      choices.push_back({{Condition::less(0, by)}, {Condition::less(by, 1)}});
    }
    IndexExpr remainder = quotient.withKind(Atom::Kind::Mod);
    choices[index][0].append(
        {Condition::equal(dividend, IndexExpr(quotient) * by + remainder),
         Condition::less(remainder, by)});
    choices[index][1].append(
        {Condition::equal(quotient, dividend), Condition::equal(remainder, 0)});
  }
  return choices;
}

/// If the point found orders two multiples of one factor wrongly: cases that
/// cover all true solutions, and exclude that point.
static SmallVector<Case> separate(const Flattener &point, const Product &first,
                                  const Product &second) {
  const IndexExpr &factor = first.factor;
  IndexExpr steps = second.multiplier - first.multiplier;
  IndexExpr distance = second.value - first.value;
  Int unit = point.evaluate(factor), count = point.evaluate(steps);
  Int actual = point.evaluate(distance);
  bool isConsistent = count > 1    ? actual >= unit * 2
                      : count < -1 ? actual <= unit * -2
                                   : actual == unit * count;
  if (unit < 0 || isConsistent)
    return {};

  Condition positive = Condition::lessEqual(0, factor);
  SmallVector<Case> cases;
  for (int64_t near : {0, 1, -1})
    cases.push_back({positive, Condition::equal(steps, near),
                     Condition::equal(distance, factor * near)});
  for (int64_t sign : {1, -1})
    cases.push_back({positive, Condition::lessEqual(2, steps * sign),
                     Condition::lessEqual(factor * 2, distance * sign)});
  cases.push_back({Condition::less(factor, 0)});
  return cases;
}

static SmallVector<Case> getProductCases(const Flattener &point) {
  SmallVector<Product, 0> products;
  for (const Atom &atom : point.atoms)
    if (atom.getKind() == Atom::Kind::Mul)
      products.append({{atom, atom.getLhs(), atom.getRhs()},
                       {atom, atom.getRhs(), atom.getLhs()}});
  for (auto [i, first] : llvm::enumerate(products))
    for (const Product &second : llvm::drop_begin(products, i + 1))
      if (first.factor == second.factor)
        if (SmallVector<Case> cases = separate(point, first, second);
            !cases.empty())
          return cases;
  for (const Product &product : products)
    if (SmallVector<Case> cases =
            separate(point, {0, 0, product.factor}, product);
        !cases.empty())
      return cases;
  return {};
}

static Solution readSolution(const Flattener &point) {
  Solution solution = {Kind::Found, {}};
  for (auto [column, atom] : llvm::enumerate(point.atoms)) {
    const Int &value = point.system.getValue(column);
    if (abs(value) >= std::numeric_limits<int64_t>::max() ||
        (atom.getKind() == Atom::Kind::Mul &&
         value !=
             point.evaluate(atom.getLhs()) * point.evaluate(atom.getRhs())))
      return {Kind::Possible, {}};
    if (atom.isLeaf())
      solution.values.emplace_back(atom, static_cast<int64_t>(value));
  }
  return solution;
}

/// Solves `conditions` together with one case of each of `choices`.
static Solution solveCases(ArrayRef<Condition> conditions,
                           ArrayRef<SmallVector<Case>> choices, unsigned depth,
                           int64_t &budget) {
  Flattener flattener;
  for (const Condition &condition : conditions) {
    if (!condition.expr.isValid())
      return {Kind::GaveUp, {}};
    flattener.add(condition);
    budget -= kCellsPerPart * (condition.expr.getSize() + 1);
  }
  LinearSystem::Answer answer = flattener.system.solve(budget);
  if (answer != LinearSystem::Answer::Point)
    return {answer == LinearSystem::Answer::Empty ? Kind::None : Kind::GaveUp,
            {}};

  SmallVector<Case> cases =
      choices.empty() ? getProductCases(flattener) : choices.consume_front();
  if (cases.empty())
    return readSolution(flattener);
  if (depth == kMaxCaseDepth)
    return {Kind::Possible, {}};
  for (Case &more : cases) {
    more.insert(more.begin(), conditions.begin(), conditions.end());
    if (Solution found = solveCases(more, choices, depth + 1, budget);
        found.mayExist())
      return found;
  }
  return {};
}

static thread_local WorkLimit *innermostLimit = nullptr;

WorkLimit::WorkLimit()
    : outer(std::exchange(innermostLimit, this)), remaining(kSharedBudget) {}

WorkLimit::~WorkLimit() { innermostLimit = outer; }

Solution tir::solve(ArrayRef<Condition> conditions) {
  WorkLimit *limit = innermostLimit;
  int64_t granted = limit ? std::min(kBudget, limit->remaining) : kBudget;
  int64_t budget = granted;
  Solution solution = {Kind::GaveUp, {}};
  if (budget > 0)
    solution = solveCases(conditions, getDivisionCases(conditions), 0, budget);
  if (limit) {
    limit->remaining -= granted - budget;
    limit->hasGivenUp |= budget <= 0;
  }
  return solution;
}

int64_t Solution::evaluate(const IndexExpr &expr) const {
  return expr
      .mapLeaves([&](const Atom &leaf) -> IndexExpr {
        for (const auto &[atom, value] : values)
          if (atom == leaf)
            return value;
        return 0;
      })
      .getOffset();
}

bool tir::implies(ArrayRef<Condition> facts, const Condition &claim) {
  if (decide(claim) == true || llvm::is_contained(facts, claim))
    return true;
  return llvm::none_of(claim.negate(), [&](const Condition &opposite) {
    SmallVector<Condition> conditions(facts);
    conditions.push_back(opposite);
    return solve(conditions).mayExist();
  });
}

SmallVector<Condition> tir::pruneImplied(ArrayRef<Condition> conditions,
                                         ArrayRef<Condition> facts) {
  SmallVector<Condition> kept(conditions);
  for (size_t i = kept.size(); i-- > 0;) {
    SmallVector<Condition> others = kept;
    others.erase(others.begin() + i);
    others.append(facts.begin(), facts.end());
    if (implies(others, kept[i]))
      kept.erase(kept.begin() + i);
  }
  return kept;
}
