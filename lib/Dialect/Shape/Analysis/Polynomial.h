//===- Polynomial.h - Sums of products of symbols ---------------*- C++ -*-===//
//
// Unlike IndexExpr, a polynomial has one form however it was computed, so
// `(a * b) * c` equals `c * (b * a)`, and it can be the key of a map.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_POLYNOMIAL_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_POLYNOMIAL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace mlir::tir {

/// An unknown integer.
using Symbol = unsigned;
/// A product of symbols, sorted. The empty one is 1.
using Monomial = SmallVector<Symbol, 2>;

/// A polynomial whose coefficients overflow, or that grows too large, becomes
/// *invalid*, and so does whatever is computed from it.
class Polynomial {
public:
  using Term = std::pair<Monomial, int64_t>;

  Polynomial(int64_t constant = 0) : offset(constant) {}
  static Polynomial of(Symbol symbol);
  static Polynomial invalid();

  bool isValid() const { return valid; }
  /// All but the constant, in order of their monomials.
  ArrayRef<Term> getTerms() const { return terms; }
  int64_t getOffset() const { return offset; }
  std::optional<int64_t> asConstant() const;
  /// The symbol, if the polynomial is nothing else.
  std::optional<Symbol> asSymbol() const;

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const {
    return *this + other * -1;
  }
  /// The greatest common divisor of the terms' coefficients.
  int64_t getTermGcd() const;
  /// The quotient, rounded down. `divisor` must be positive and divide
  /// `getTermGcd()`.
  Polynomial floorDiv(int64_t divisor) const;

  Polynomial substitute(function_ref<Polynomial(Symbol)> replace) const;

  bool operator<(const Polynomial &other) const {
    return std::tie(offset, terms) < std::tie(other.offset, other.terms);
  }
  bool operator==(const Polynomial &other) const {
    return offset == other.offset && terms == other.terms;
  }
  llvm::hash_code getHash() const;

private:
  void addTerm(const Monomial &monomial, std::optional<int64_t> coefficient);

  SmallVector<Term, 1> terms;
  int64_t offset = 0;
  bool valid = true;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_POLYNOMIAL_H
