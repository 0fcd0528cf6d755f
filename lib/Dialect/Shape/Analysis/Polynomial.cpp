//===- Polynomial.cpp - Sums of products of symbols -----------------------===//

#include "Polynomial.h"

#include "llvm/Support/CheckedArithmetic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tir;

static constexpr size_t kMaxTerms = 32, kMaxDegree = 64;

Polynomial Polynomial::of(Symbol symbol) {
  Polynomial result;
  result.terms.push_back({{symbol}, 1});
  return result;
}

Polynomial Polynomial::invalid() {
  Polynomial result;
  result.valid = false;
  return result;
}

std::optional<int64_t> Polynomial::asConstant() const {
  return valid && terms.empty() ? std::optional(offset) : std::nullopt;
}

std::optional<Symbol> Polynomial::asSymbol() const {
  if (!valid || offset != 0 || terms.size() != 1 || terms[0].second != 1 ||
      terms[0].first.size() != 1)
    return std::nullopt;
  return terms[0].first[0];
}

void Polynomial::addTerm(const Monomial &monomial,
                         std::optional<int64_t> coefficient) {
  if (!valid || coefficient == 0)
    return;
  auto *place = llvm::partition_point(
      terms, [&](const Term &term) { return term.first < monomial; });
  if (!monomial.empty() && (place == terms.end() || place->first != monomial))
    place = terms.insert(place, {monomial, 0});
  int64_t &sum = monomial.empty() ? offset : place->second;
  // The least integer has no negation, which makes it unfit as a coefficient.
  if (!coefficient || llvm::AddOverflow(sum, *coefficient, sum) ||
      (!monomial.empty() && sum == std::numeric_limits<int64_t>::min()) ||
      terms.size() > kMaxTerms || monomial.size() > kMaxDegree)
    *this = invalid();
  else if (sum == 0 && !monomial.empty())
    terms.erase(place);
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  if (!other.valid)
    return other;
  Polynomial sum = *this;
  sum.addTerm({}, other.offset);
  for (const auto &[monomial, coefficient] : other.terms)
    sum.addTerm(monomial, coefficient);
  return sum;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  if (!valid || !other.valid)
    return invalid();
  Polynomial product;
  product.addTerm({}, llvm::checkedMul(offset, other.offset));
  for (const auto &[monomial, coefficient] : other.terms)
    product.addTerm(monomial, llvm::checkedMul(offset, coefficient));
  for (const auto &[lhs, coefficient] : terms) {
    product.addTerm(lhs, llvm::checkedMul(coefficient, other.offset));
    for (const auto &[rhs, factor] : other.terms) {
      Monomial both = lhs;
      both.append(rhs);
      llvm::sort(both);
      product.addTerm(both, llvm::checkedMul(coefficient, factor));
    }
  }
  return product;
}

llvm::hash_code Polynomial::getHash() const {
  llvm::hash_code hash = llvm::hash_value(offset);
  for (const auto &[monomial, coefficient] : terms)
    hash = llvm::hash_combine(hash, ArrayRef(monomial), coefficient);
  return hash;
}

int64_t Polynomial::getTermGcd() const {
  int64_t gcd = 0;
  for (const Term &term : terms)
    gcd = std::gcd(gcd, term.second);
  return gcd;
}

Polynomial Polynomial::floorDiv(int64_t divisor) const {
  Polynomial quotient = *this;
  quotient.offset = llvm::divideFloorSigned(offset, divisor);
  for (Term &term : quotient.terms)
    term.second /= divisor;
  return quotient;
}

Polynomial
Polynomial::substitute(function_ref<Polynomial(Symbol)> replace) const {
  Polynomial sum = valid ? Polynomial(offset) : invalid();
  for (const auto &[monomial, coefficient] : terms) {
    Polynomial product = coefficient;
    for (Symbol symbol : monomial)
      product = product * replace(symbol);
    sum = sum + product;
  }
  return sum;
}
