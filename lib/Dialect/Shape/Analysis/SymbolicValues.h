//===- SymbolicValues.h - Values as polynomials and formulas ----*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_SYMBOLICVALUES_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_SYMBOLICVALUES_H

#include "Integers.h"

#include "tir/Dialect/Tir/IR/IndexExpr.h"

namespace mlir::tir {

/// What the integers, flags and sizes of a function are, wherever they exist.
/// What is not understood is an unknown.
class SymbolicValues {
public:
  /// Works out the results of `op`. Calling this on each op, in order of
  /// dominance, keeps all look-ups shallow.
  void evaluate(Operation *op);
  void setFormula(Value flag, Formula formula) { formulas[flag] = formula; }

  /// Whether `getInteger` takes values of `type`.
  static bool isInteger(Type type);
  Integer getInteger(Value value);
  /// The exact value.
  Polynomial getPolynomial(Value value) {
    return integers.settle(getInteger(value));
  }
  Polynomial getPolynomial(OpFoldResult value);
  Polynomial getPolynomial(const IndexExpr &expr);
  /// The meaning of an `i1`.
  Formula getFormula(Value flag);
  Formula getFormula(ArrayRef<Condition> conditions);
  /// Size `position` of the tensor or memref `shaped`.
  Polynomial getSize(Value shaped, int64_t position);

  Logic logic;
  Integers integers{logic};

private:
  std::optional<Integer> evaluateInteger(Operation *op);
  std::optional<Integer> evaluateDivision(Operation *op);
  std::optional<Formula> evaluateFormula(Operation *op);
  std::optional<Polynomial> evaluateSize(OpResult shaped, int64_t position);
  /// Of a 1-D tensor of integers.
  Integer getElement(Value tensor, int64_t position);
  Polynomial getPolynomial(const Atom &atom);

  DenseMap<Value, Integer> values;
  DenseMap<Value, Formula> formulas;
  /// The rank is at position -1.
  DenseMap<std::pair<Value, int64_t>, Polynomial> sizes;
  DenseMap<std::pair<Value, int64_t>, Polynomial> elements;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_SYMBOLICVALUES_H
