//===- Integers.cpp - The machine's 64-bit arithmetic, in a Logic ---------===//

#include "Integers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tir;

static_assert(std::numeric_limits<long double>::digits >= 64);
static constexpr long double kMaxSize = 0x1p48L, kHalfTurn = 0x1p63L;

Polynomial Integers::addSymbol(Range range, bool isNonNegative) {
  Symbol symbol = logic.addSymbol(isNonNegative);
  ranges[symbol] = {std::max(range.min, -kHalfTurn),
                    std::min(range.max, kHalfTurn - 1)};
  return Polynomial::of(symbol);
}

Polynomial Integers::addUnknown(unsigned width) {
  long double half = std::ldexp(1.0L, static_cast<int>(width) - 1);
  return addSymbol({-half, half - 1}, false);
}

Polynomial Integers::addSize() { return addSymbol({0, kMaxSize}, true); }

Integers::Range Integers::getRange(const Polynomial &polynomial) const {
  auto offset = static_cast<long double>(polynomial.getOffset());
  Range sum = {offset, offset};
  for (const auto &[monomial, coefficient] : polynomial.getTerms()) {
    auto scale = static_cast<long double>(coefficient);
    Range product = {scale, scale};
    for (Symbol symbol : monomial) {
      Range factor = ranges.lookup(symbol);
      auto [min, max] =
          std::minmax({product.min * factor.min, product.min * factor.max,
                       product.max * factor.min, product.max * factor.max});
      product = {min, max};
    }
    sum = {sum.min + product.min, sum.max + product.max};
  }
  return sum;
}

Integer Integers::wrap(const Polynomial &polynomial) {
  if (!polynomial.isValid())
    return {addUnknown()};
  Range range = getRange(polynomial);
  return {polynomial, range.min >= -kHalfTurn && range.max < kHalfTurn};
}

Integer Integers::trust(const Polynomial &polynomial) {
  return {polynomial.isValid() ? polynomial : addUnknown()};
}

Polynomial Integers::settle(const Integer &value) {
  return value.isExact ? value.polynomial : apply("wrap", {value.polynomial});
}

Polynomial Integers::apply(StringRef function,
                           SmallVector<Polynomial, 2> arguments) {
  if (!llvm::all_of(arguments, std::mem_fn(&Polynomial::isValid)))
    return addUnknown();
  auto [place, isNew] =
      applications.try_emplace({function, std::move(arguments)});
  if (isNew)
    place->second = addUnknown();
  return place->second;
}

Formula Integers::equal(const Integer &lhs, const Integer &rhs) {
  Polynomial difference = lhs.polynomial - rhs.polynomial;
  Formula outright = logic.isZero(difference);
  if (!difference.isValid() || (lhs.isExact && rhs.isExact))
    return outright;
  Range range = getRange(difference);
  if (range.min > -2 * kHalfTurn && range.max < 2 * kHalfTurn)
    return outright;
  // They may also be a multiple of 2^64 apart.
  if (difference.getTerms().front().second < 0)
    difference = difference * -1;
  return logic.anyOf({outright, logic.isZero(apply("wrap", {difference}))});
}

Formula Integers::compare(arith::CmpIPredicate predicate, const Integer &lhs,
                          const Integer &rhs) {
  using Predicate = arith::CmpIPredicate;
  switch (predicate) {
  case Predicate::eq:
    return equal(lhs, rhs);
  case Predicate::slt:
    return logic.less(settle(lhs), settle(rhs));
  case Predicate::sgt:
    return compare(Predicate::slt, rhs, lhs);
  case Predicate::ugt:
    return compare(Predicate::ult, rhs, lhs);
  case Predicate::ult: {
    // Negative values come after all others.
    Formula isBelow = compare(Predicate::slt, lhs, rhs);
    Formula isLhsLow = logic.lessEqual(0, settle(lhs));
    return logic.choose(logic.lessEqual(0, settle(rhs)),
                        logic.allOf({isLhsLow, isBelow}),
                        logic.anyOf({isLhsLow, isBelow}));
  }
  default:
    return logic.negate(compare(arith::invertPredicate(predicate), lhs, rhs));
  }
}

Integer Integers::select(Formula condition, const Integer &lhs,
                         const Integer &rhs) {
  if (condition == Formula::True || equal(lhs, rhs) == Formula::True)
    return lhs;
  if (condition == Formula::False)
    return rhs;
  Polynomial first = settle(lhs), second = settle(rhs);
  auto [place, isNew] = selections.try_emplace({condition, first, second});
  Polynomial &result = place->second;
  if (isNew) {
    Range left = getRange(first), right = getRange(second);
    result = addSymbol(
        {std::min(left.min, right.min), std::max(left.max, right.max)},
        logic.isNonNegative(first) && logic.isNonNegative(second));
    logic.define(*result.asSymbol(),
                 logic.choose(condition, logic.equal(result, first),
                              logic.equal(result, second)));
  }
  return {result};
}

Polynomial Integers::floorDiv(const Polynomial &dividend, int64_t divisor) {
  if (!dividend.isValid())
    return addUnknown();
  if (dividend.getTermGcd() % divisor == 0)
    return dividend.floorDiv(divisor);
  auto [place, isNew] = quotients.try_emplace({dividend, divisor});
  Polynomial &quotient = place->second;
  if (isNew) {
    Range range = getRange(dividend);
    auto by = static_cast<long double>(divisor);
    quotient =
        addSymbol({std::floor(range.min / by), std::ceil(range.max / by)},
                  logic.isNonNegative(dividend));
    Polynomial remainder = dividend - quotient * divisor;
    logic.define(*quotient.asSymbol(),
                 logic.allOf({logic.lessEqual(0, remainder),
                              logic.less(remainder, divisor)}));
  }
  return quotient;
}
