//===- Logic.cpp - Formulas over polynomials ------------------------------===//

#include "Logic.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tir;

/// Room for a broadcast of two shapes of the greatest known rank. A larger
/// formula becomes an unknown.
static constexpr unsigned kMaxFormulaSize = 1024;

Logic::Logic() {
  intern({Kind::And, 0, {}});
  intern({Kind::Or, 0, {}});
}

Formula Logic::intern(Node node, unsigned size) {
  auto [place, isNew] =
      numbers.try_emplace(std::move(node), Formula(entries.size()));
  if (isNew)
    entries.push_back({&place->first, size, std::nullopt});
  return place->second;
}

Symbol Logic::addSymbol(bool isNonNegative) {
  symbols.push_back({isNonNegative});
  return symbols.size() - 1;
}

bool Logic::isNonNegative(const Monomial &monomial) const {
  return llvm::all_of(
      monomial, [&](Symbol symbol) { return symbols[symbol].isNonNegative; });
}

bool Logic::isNonNegative(const Polynomial &polynomial) const {
  return polynomial.isValid() && polynomial.getOffset() >= 0 &&
         llvm::all_of(polynomial.getTerms(), [&](const Polynomial::Term &term) {
           return term.second > 0 && isNonNegative(term.first);
         });
}

Formula Logic::addUnknown() {
  return intern({Kind::NonNegative, Polynomial::of(addSymbol()), {}});
}

Formula Logic::isZero(const Polynomial &subject) {
  if (std::optional<int64_t> constant = subject.asConstant())
    return *constant == 0 ? Formula::True : Formula::False;
  Polynomial upright = subject.isValid() && subject.getTerms()[0].second < 0
                           ? subject * -1
                           : subject;
  if (!upright.isValid())
    return addUnknown();
  int64_t gcd = upright.getTermGcd();
  if (upright.getOffset() % gcd != 0 || isNonNegative(upright - 1))
    return Formula::False;
  return intern({Kind::Zero, upright.floorDiv(gcd), {}});
}

Formula Logic::lessEqual(const Polynomial &lhs, const Polynomial &rhs) {
  Polynomial slack = rhs - lhs, excess = lhs - rhs - 1;
  if (isNonNegative(slack))
    return Formula::True;
  if (isNonNegative(excess))
    return Formula::False;
  if (!slack.isValid() || !excess.isValid())
    return addUnknown();
  return intern({Kind::NonNegative, slack.floorDiv(slack.getTermGcd()), {}});
}

Formula Logic::join(Kind kind, ArrayRef<Formula> parts) {
  Formula decisive = kind == Kind::And ? Formula::False : Formula::True;
  SmallVector<Formula, 2> flat;
  for (Formula part : parts) {
    if (part == decisive)
      return decisive;
    if (get(part).kind == kind)
      flat.append(get(part).parts);
    else
      flat.push_back(part);
  }
  llvm::sort(flat);
  flat.erase(llvm::unique(flat), flat.end());
  if (flat.size() == 1)
    return flat.front();
  unsigned size = 1;
  for (Formula part : flat)
    size += getEntry(part).size;
  return size > kMaxFormulaSize ? addUnknown()
                                : intern({kind, 0, std::move(flat)}, size);
}

Formula Logic::negate(Formula formula) {
  if (std::optional<Formula> known = getEntry(formula).negation)
    return *known;
  const Node &node = get(formula);
  auto compute = [&] {
    if (node.kind == Kind::NonNegative)
      return less(node.subject, 0);
    if (node.kind == Kind::Zero || node.kind == Kind::NonZero)
      return intern({node.kind == Kind::Zero ? Kind::NonZero : Kind::Zero,
                     node.subject,
                     {}});
    return join(node.kind == Kind::And ? Kind::Or : Kind::And,
                llvm::map_to_vector(
                    node.parts, [&](Formula part) { return negate(part); }));
  };
  Formula negation = compute();
  entries[llvm::to_underlying(formula)].negation = negation;
  return negation;
}

Formula Logic::choose(Formula condition, Formula ifTrue, Formula ifFalse) {
  return anyOf(
      {allOf({condition, ifTrue}), allOf({negate(condition), ifFalse})});
}

SmallVector<Formula> Logic::getConjuncts(Formula formula) const {
  if (get(formula).kind == Kind::And)
    return llvm::to_vector_of<Formula>(get(formula).parts);
  return {formula};
}

SmallVector<Symbol> Logic::getSymbols(Formula formula) const {
  llvm::SmallSetVector<Symbol, 8> found;
  for (SmallVector<Formula> pending = {formula}; !pending.empty();) {
    const Node &node = get(pending.pop_back_val());
    pending.append(node.parts);
    for (const Polynomial::Term &term : node.subject.getTerms())
      found.insert_range(term.first);
  }
  return SmallVector<Symbol>(found.getArrayRef());
}

Formula Logic::substitute(Formula formula,
                          function_ref<Polynomial(Symbol)> replace) {
  const Node &node = get(formula);
  if (node.kind == Kind::And || node.kind == Kind::Or)
    return join(node.kind, llvm::map_to_vector(node.parts, [&](Formula part) {
                  return substitute(part, replace);
                }));
  Polynomial subject = node.subject.substitute(replace);
  if (!subject.isValid())
    return formula;
  if (node.kind == Kind::NonNegative)
    return lessEqual(0, subject);
  return node.kind == Kind::Zero ? isZero(subject) : negate(isZero(subject));
}
