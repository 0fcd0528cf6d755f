//===- IndexExpr.h - Index expressions over SSA values ----------*- C++ -*-===//
//
// Ops store index expressions as affine maps. Analyses and rewrites work on
// IndexExpr instead: it names values rather than positions, so expressions of
// different ops combine directly, and it notices overflow.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_DIALECT_TIR_IR_INDEXEXPR_H
#define TIR_DIALECT_TIR_IR_INDEXEXPR_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Value.h"
#include "mlir/IR/ValueRange.h"

#include <memory>
#include <optional>

namespace mlir::tir {

class IndexExpr;

/// What a linear expression cannot take apart.
class Atom {
public:
  enum class Kind : uint8_t { Variable, Dim, FloorDiv, Mod, Mul };

  static Atom variable(Value value);
  /// The size of dimension `position` of `buffer`.
  static Atom dim(Value buffer, unsigned position);

  Kind getKind() const { return kind; }
  bool isLeaf() const { return !operands; }
  bool isDivision() const {
    return kind == Kind::FloorDiv || kind == Kind::Mod;
  }

  /// A leaf's variable or buffer.
  Value getValue() const { return value; }
  unsigned getPosition() const { return position; }
  /// The same leaf in another run of its code, where its value may differ.
  Atom inInstance(unsigned instance) const;

  const IndexExpr &getLhs() const;
  const IndexExpr &getRhs() const;
  /// Another operator on the same operands.
  Atom withKind(Kind kind) const;
  /// The number of leaves and operators.
  unsigned getSize() const { return size; }

  bool operator==(const Atom &other) const;

private:
  friend class IndexExpr;
  struct Operands;

  Atom() = default;
  Atom(Kind kind, const IndexExpr &lhs, const IndexExpr &rhs);

  Kind kind = Kind::Variable;
  unsigned position = 0;
  unsigned instance = 0;
  unsigned size = 1;
  Value value;
  std::shared_ptr<const Operands> operands;
};

struct Term {
  int64_t coefficient;
  Atom atom;
};

/// A constant plus a sum of distinct atoms with non-zero coefficients. Terms
/// keep the order in which they first appeared, so output is deterministic.
///
/// An expression whose constants overflow, or that grows far past the limit on
/// size, becomes *invalid*, and so does whatever is computed from it.
class IndexExpr {
public:
  IndexExpr(int64_t constant = 0);
  IndexExpr(const Atom &atom, int64_t coefficient = 1);
  explicit IndexExpr(Value value) : IndexExpr(Atom::variable(value)) {}
  static IndexExpr invalid();

  bool isValid() const { return valid; }
  ArrayRef<Term> getTerms() const { return terms; }
  int64_t getOffset() const { return offset; }
  int64_t getCoefficient(const Atom &atom) const;
  unsigned getSize() const;

  /// The value, if there are no terms.
  std::optional<int64_t> asConstant() const;
  /// The atom, if the expression is nothing else.
  const Atom *asAtom() const;
  /// The variable, if the expression is nothing else.
  Value asVariable() const;

  friend IndexExpr operator+(IndexExpr lhs, const IndexExpr &rhs);
  friend IndexExpr operator*(const IndexExpr &lhs, const IndexExpr &rhs) {
    return lhs.multiply(rhs);
  }
  friend IndexExpr operator-(const IndexExpr &lhs, const IndexExpr &rhs) {
    return lhs + rhs.scale(-1);
  }
  IndexExpr operator-() const { return scale(-1); }
  IndexExpr floorDiv(const IndexExpr &divisor) const;
  IndexExpr ceilDiv(const IndexExpr &divisor) const;
  IndexExpr mod(const IndexExpr &divisor) const;
  /// Applies the operator `kind`, which is not a leaf's.
  static IndexExpr combine(Atom::Kind kind, const IndexExpr &lhs,
                           const IndexExpr &rhs);

  /// The greatest common divisor of the coefficients; 0 if there are none.
  int64_t getTermGcd() const;
  /// The sum of the terms that `keep` accepts, without the constant.
  IndexExpr selectTerms(function_ref<bool(const Term &)> keep) const;

  /// Whether `test` accepts any atom, at any depth.
  bool anyAtom(function_ref<bool(const Atom &)> test) const;
  /// Whether `test` accepts the value of any leaf.
  bool anyValue(function_ref<bool(Value)> test) const;
  bool uses(Value value) const;

  /// Replaces every leaf, all at once.
  IndexExpr mapLeaves(function_ref<IndexExpr(const Atom &)> replace) const;
  IndexExpr substitute(Value variable, const IndexExpr &replacement) const;

  /// Structural equality, whatever the order of the terms.
  bool operator==(const IndexExpr &other) const;
  bool operator!=(const IndexExpr &other) const { return !(*this == other); }

private:
  IndexExpr scale(int64_t factor) const;
  IndexExpr multiply(const IndexExpr &other) const;
  static IndexExpr makeAtom(Atom::Kind kind, const IndexExpr &lhs,
                            const IndexExpr &rhs);

  SmallVector<Term, 1> terms;
  int64_t offset = 0;
  bool valid = true;
};

IndexExpr operator+(IndexExpr lhs, const IndexExpr &rhs);

/// `expr == 0` or `expr >= 0`.
struct Condition {
  IndexExpr expr;
  bool isEquality = false;

  static Condition equal(const IndexExpr &lhs, const IndexExpr &rhs) {
    return {rhs - lhs, true};
  }
  static Condition lessEqual(const IndexExpr &lhs, const IndexExpr &rhs) {
    return {rhs - lhs, false};
  }
  static Condition less(const IndexExpr &lhs, const IndexExpr &rhs) {
    return lessEqual(lhs + 1, rhs);
  }

  /// The same relation on another expression.
  Condition with(IndexExpr other) const {
    return {std::move(other), isEquality};
  }
  /// Inequalities of which one holds exactly when this condition does not.
  SmallVector<Condition, 2> negate() const;

  bool operator==(const Condition &other) const {
    return isEquality == other.isEquality && expr == other.expr;
  }
};

SmallVector<IndexExpr> fromAffineMap(AffineMap map, ValueRange symbols);

/// The inverse of `fromAffineMap`. The expressions must be valid, and their
/// leaves must be variables.
std::pair<AffineMap, SmallVector<Value>> toAffineMap(MLIRContext *context,
                                                     ArrayRef<IndexExpr> exprs);

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_IR_INDEXEXPR_H
