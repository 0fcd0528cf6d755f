//===- EqualSizes.h - One name for sizes that must be equal -----*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_LINALGTOTIR_EQUALSIZES_H
#define TIR_LIB_CONVERSION_LINALGTOTIR_EQUALSIZES_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tir {

/// For each loop of `op`, the sizes of the dimensions that it alone indexes,
/// with those of the outputs first.
SmallVector<SmallVector<IndexExpr, 0>, 0> getLoopSizes(linalg::LinalgOp op);

/// The sizes of arguments that a function's structured ops need to be equal.
/// With one name for them, a producer is seen to cover its consumer.
class EqualSizes {
public:
  /// Moves the checks on those sizes to the start of `function`, so that they
  /// are equal everywhere after it.
  explicit EqualSizes(func::FuncOp function);

  /// The resolved `size`, in the names that were chosen.
  IndexExpr rename(const IndexExpr &size) const;

private:
  void join(const IndexExpr &first, const IndexExpr &second);

  Block *entry;
  /// By argument and dimension.
  DenseMap<std::pair<Value, unsigned>, IndexExpr> names;
};

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_LINALGTOTIR_EQUALSIZES_H
