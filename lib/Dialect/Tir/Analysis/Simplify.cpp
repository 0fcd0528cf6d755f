//===- Simplify.cpp - Removing divisions by the extents of loops ----------===//

#include "IndexValues.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tir;

namespace {
struct Division {
  IndexExpr quotient, remainder;
};
} // namespace

static IndexExpr multiplesOf(const IndexExpr &expr, int64_t factor) {
  return expr.selectTerms(
      [&](const Term &term) { return term.coefficient % factor == 0; });
}

static Division divide(const IndexExpr &dividend, int64_t by) {
  IndexExpr whole = multiplesOf(dividend, by);
  if (dividend.getOffset() % by == 0)
    whole = whole + dividend.getOffset();
  IndexExpr rest = dividend - whole;
  whole = whole.floorDiv(by);

  // `rest` may be `factor * high + low`, with a `low` that never carries.
  SmallVector<int64_t> factors = {by};
  for (const Term &term : rest.getTerms())
    factors.push_back(std::gcd(term.coefficient, by));
  llvm::sort(factors, std::greater<>());
  for (int64_t factor : factors) {
    IndexExpr high = multiplesOf(rest, factor);
    Interval range = getInterval(rest - high);
    if (factor == 1 || !range.min || !range.max)
      continue;
    int64_t carry = llvm::divideFloorSigned(*range.min, factor);
    if (carry != llvm::divideFloorSigned(*range.max, factor))
      continue;
    IndexExpr low = rest - high - IndexExpr(carry) * factor;
    high = high.floorDiv(factor) + carry;
    if (factor == by)
      return {whole + high, low};
    Division upper = divide(high, by / factor);
    return {whole + upper.quotient, upper.remainder * factor + low};
  }

  const Atom *inner = rest.asAtom();
  if (inner && inner->getKind() == Atom::Kind::Mod &&
      inner->getRhs().asConstant().value_or(1) % by == 0)
    return {whole + rest.floorDiv(by), divide(inner->getLhs(), by).remainder};
  return {whole + rest.floorDiv(by), rest.mod(by)};
}

/// Rewrites `x floordiv c * c + x mod c` to `x`, if the quotient goes away.
static std::optional<IndexExpr> recombine(const IndexExpr &expr) {
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    if (atom.getKind() != Atom::Kind::Mod || !atom.getRhs().asConstant())
      continue;
    int64_t by = atom.getRhs().getOffset();
    // `x mod 3` is also the last digit of `x mod 9`.
    SmallVector<IndexExpr, 2> dividends = {atom.getLhs()};
    for (const Term &other : expr.getTerms())
      if (other.atom.getKind() == Atom::Kind::FloorDiv &&
          other.atom.getRhs() == by)
        if (const Atom *digits = other.atom.getLhs().asAtom();
            digits && digits->getKind() == Atom::Kind::Mod &&
            digits->getLhs() == atom.getLhs() &&
            digits->getRhs().asConstant().value_or(1) % by == 0)
          dividends.push_back(other.atom.getLhs());
    for (const IndexExpr &dividend : dividends) {
      IndexExpr quotient = divide(dividend, by).quotient;
      IndexExpr joined = expr + (dividend - quotient * by - atom) * coefficient;
      if (joined.isValid() && joined.getSize() + atom.getSize() <
                                  expr.getSize() + dividend.getSize())
        return joined;
    }
  }
  return std::nullopt;
}

IndexExpr tir::simplify(const IndexExpr &expr) {
  if (!expr.isValid())
    return expr;
  IndexExpr result = expr.getOffset();
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    IndexExpr term = atom;
    if (!atom.isLeaf()) {
      IndexExpr lhs = simplify(atom.getLhs());
      IndexExpr rhs = simplify(atom.getRhs());
      if (atom.isDivision() && rhs.asConstant().value_or(0) > 1) {
        Division parts = divide(lhs, rhs.getOffset());
        term = atom.getKind() == Atom::Kind::Mod ? parts.remainder
                                                 : parts.quotient;
      } else {
        term = IndexExpr::combine(atom.getKind(), lhs, rhs);
      }
    }
    result = result + term * coefficient;
  }
  while (std::optional<IndexExpr> joined = recombine(result))
    result = *joined;
  return result.isValid() ? result : expr;
}
