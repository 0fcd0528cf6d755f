//===- Elementwise.h - Arithmetic on tensors, as linalg ---------*- C++ -*-===//

#ifndef TIR_LIB_GRAPH_ELEMENTWISE_H
#define TIR_LIB_GRAPH_ELEMENTWISE_H

#include "mlir/IR/Operation.h"

namespace mlir::tir::graph {

/// Replaces each op such as `arith.addf` on tensors by a `linalg.generic`.
LogicalResult convertElementwise(Operation *root);

} // namespace mlir::tir::graph

#endif // TIR_LIB_GRAPH_ELEMENTWISE_H
