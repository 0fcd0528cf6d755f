//===- Raise.h - Finding composite ops in plain linalg ----------*- C++ -*-===//

#ifndef TIR_LIB_GRAPH_RAISE_H
#define TIR_LIB_GRAPH_RAISE_H

#include "Tracer.h"

namespace mlir::tir::graph {

/// A scalar in the body of a map, at which a pattern may end. The tracer's
/// loops are the dimensions of the map's one result.
class Site {
public:
  Site(linalg::LinalgOp map, Value scalar);

  /// The loops of more than one iteration that `element` does not depend on.
  SmallVector<unsigned> getFreeLoops(const Element &element);
  /// Whether `input` can be the operand of a composite op along `loops`, which
  /// then makes `reductions` needless.
  bool admits(const Element &input, ArrayRef<unsigned> loops,
              ArrayRef<Reduction> reductions);

  /// Replaces the scalar by an element of what `create` makes of `input`. That
  /// is a tensor of the map's shape.
  void replace(const Element &input,
               function_ref<Value(StageBuilder &, Value)> create);

  Tracer tracer;
  Element root;

private:
  Value materialize(StageBuilder &b, const Expression &expression, Type type,
                    Value first);

  linalg::LinalgOp map;
};

// Each returns whether it has replaced something. What is then unused is left.

bool raiseSoftmax(Site &site);
bool raiseNorm(Site &site);
/// `mix` may be the product of a softmax and the values.
bool raiseAttention(linalg::LinalgOp mix);

} // namespace mlir::tir::graph

#endif // TIR_LIB_GRAPH_RAISE_H
