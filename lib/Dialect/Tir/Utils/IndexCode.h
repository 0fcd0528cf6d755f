//===- IndexCode.h - Index expressions as code ------------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_UTILS_INDEXCODE_H
#define TIR_LIB_DIALECT_TIR_UTILS_INDEXCODE_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/Builders.h"

namespace mlir::tir {

/// `expr` with the sizes of buffers as values that are available at `point`.
IndexExpr toStorable(const IndexExpr &expr, Operation *point);

/// The value of `expr`, computed just before `point`.
Value toValue(const IndexExpr &expr, Operation *point);

/// Whether `expr` is valid, and stays so in an affine map. That may take a
/// division apart, and a large factor outside it would then overflow.
bool isRobust(const IndexExpr &expr);

/// Replaces all uses of `variable` by the storable `replacement`.
void replaceVariable(Value variable, const IndexExpr &replacement);

/// Computes index expressions with arith ops, on scalars or on vectors.
struct IndexEmitter {
  OpBuilder &builder;
  Location loc;
  /// `index`, a vector of it, or an integer type that is wide enough.
  Type type;
  /// The value, of that type, of a variable.
  function_ref<Value(Value)> lookUp;

  Value emit(const IndexExpr &expr);
  Value emit(const Condition &condition);
  /// Whether all of `conditions` hold. There must be at least one.
  Value emitAll(ArrayRef<Condition> conditions);

private:
  Value emitConstant(int64_t value);
  Value emitAtom(const Atom &atom);
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_UTILS_INDEXCODE_H
