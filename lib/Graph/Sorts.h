//===- Sorts.h - Sort and top-k, as an argsort and maps ---------*- C++ -*-===//

#ifndef TIR_LIB_GRAPH_SORTS_H
#define TIR_LIB_GRAPH_SORTS_H

#include "tir/Graph/Graph.h"

namespace mlir::tir::graph {

/// How keys are compared. The fields are the attributes of `tir_graph.sort`.
struct KeyOrder {
  bool isDescending = false, isUnsigned = false, isTotal = false;
};

/// A value of a comparator that depends on only one of the two elements.
struct SortKey {
  Value value;
  KeyOrder order;
};

/// The keys that `comparator` compares, the most significant first. Empty if it
/// does anything else.
SmallVector<SortKey> findSortKeys(Block &comparator);

/// The values that replace the results of `op`.
SmallVector<Value> decompose(SortOp op);
SmallVector<Value> decompose(TopKOp op);

} // namespace mlir::tir::graph

#endif // TIR_LIB_GRAPH_SORTS_H
