//===- Unused.h - Erasing what a rewrite has left ---------------*- C++ -*-===//

#ifndef TIR_LIB_GRAPH_UNUSED_H
#define TIR_LIB_GRAPH_UNUSED_H

#include "mlir/IR/Operation.h"

namespace mlir::tir::graph {

/// Erases what is unused, and what is only measured, from the last op back.
void eraseUnused(Operation *root);

} // namespace mlir::tir::graph

#endif // TIR_LIB_GRAPH_UNUSED_H
