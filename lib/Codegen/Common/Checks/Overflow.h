//===- Overflow.h - Ideal integers in 64 bits -------------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_CHECKS_OVERFLOW_H
#define TIR_LIB_CODEGEN_COMMON_CHECKS_OVERFLOW_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// Has the extents, conditions and divisions under `root`, whose blocks are
/// lowered, mean in 64 bits what they do in ideal integers, or fail the call.
void boundIndices(Operation *root);

/// The value of `expr`, just before `point`, in an integer type that holds it.
Value toWide(const IndexExpr &expr, Operation *point);

class OverflowChecks {
public:
  /// Fails the call before `op`, and outside as many loops as can be, if the
  /// magnitude of the resolved `expr` could reach `limit`.
  void add(Operation *op, const IndexExpr &expr, double limit);

private:
  DenseMap<Operation *, SmallVector<std::pair<IndexExpr, double>>> made;
};

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_CHECKS_OVERFLOW_H
