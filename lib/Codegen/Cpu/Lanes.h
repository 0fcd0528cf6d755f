//===- Lanes.h - The state of vectorizing one loop --------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_CPU_LANES_H
#define TIR_LIB_CODEGEN_CPU_LANES_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tir {

/// The new form of each value of a vectorized loop: a scalar if it is the same
/// in all lanes, and a vector otherwise.
class Lanes {
public:
  Lanes(ForOp loop, int64_t count);

  VectorType getType(Type element) const {
    if (auto complex = dyn_cast<ComplexType>(element))
      return VectorType::get(2 * count, complex.getElementType());
    return VectorType::get(count, element);
  }
  bool varies(Value value) const {
    return value == lane || vectors.contains(value);
  }
  bool varies(const IndexExpr &expr) const {
    return expr.anyValue([&](Value value) { return varies(value); });
  }

  /// The new form of `value` as a vector.
  Value getVector(Value value);
  Value getVector(const IndexExpr &expr, Location loc);
  /// The mask of the lanes in which `condition` holds.
  Value getMask(const Condition &condition, Location loc);
  /// The new form of `expr`, which does not vary.
  IndexExpr getScalar(const IndexExpr &expr) const;
  Value getZeros(Type element, Location loc);

  /// A null `mask` stands for all lanes.
  void emitLoad(LoadOp load, Value mask);
  void emitStore(StoreOp store, Value mask);

  /// The vector form of `op`, if that is of the complex dialect; or null.
  Value emitComplex(Operation *op);
  /// `mask`, with a flag for each element of `vector`, which may be complex.
  Value getMaskFor(Value vector, Value mask);

  OpBuilder builder;
  /// The loop's variable.
  Value lane;
  int64_t count;
  IRMapping scalars;
  DenseMap<Value, Value> vectors;
  /// The loop's own temporaries, which gain a last dimension for the lane.
  DenseSet<Value> widened;

private:
  struct Address;
  Address getAddress(IndexedOpInterface op, Value buffer);
  /// One load from each panel that the lanes run through; or null, if `load`
  /// reads no panels.
  Value emitLoadOfPanels(LoadOp load, Value mask);

  Value interleave(Value real, Value imaginary);
  Value broadcastComplex(Value scalar);
};

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_CPU_LANES_H
