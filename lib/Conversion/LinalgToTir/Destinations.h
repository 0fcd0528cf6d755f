//===- Destinations.h - Computing a result where it is to go ----*- C++ -*-===//
//
// Upstream's elimination of empty tensors does this before bufferization. The
// loops would then take their extents from the destination, and so no longer be
// seen to match those of the ops before them.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_CONVERSION_LINALGTOTIR_DESTINATIONS_H
#define TIR_LIB_CONVERSION_LINALGTOTIR_DESTINATIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// The memref arguments that a function touches only by one
/// `bufferization.materialize_in_destination restrict`.
class Destinations {
public:
  /// Before bufferization.
  explicit Destinations(Operation *root);

  /// After it: erases each copy of a whole temporary to one of them.
  void takeCopies(func::FuncOp function);
  /// After import: has those arguments stand for the temporaries.
  void forward();

private:
  DenseSet<Value> arguments;
  SmallVector<std::pair<Value, Value>> copies;
};

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_LINALGTOTIR_DESTINATIONS_H
