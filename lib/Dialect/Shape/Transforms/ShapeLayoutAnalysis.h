//===- ShapeLayoutAnalysis.h - Shapes across control flow -------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_TRANSFORMS_SHAPELAYOUTANALYSIS_H
#define TIR_LIB_DIALECT_SHAPE_TRANSFORMS_SHAPELAYOUTANALYSIS_H

#include "mlir/IR/BuiltinOps.h"

#include <deque>

namespace mlir::tir {

/// What is known of all values that meet at a block argument, at the result of
/// a call or of control flow, and at the operands that feed them.
struct ShapeLayout {
  /// If set, the extents travel as that many index values, not as a tensor.
  std::optional<int64_t> rank;
  /// The type in which the value of a `!shape.value_shape` travels. Null if no
  /// one asks for it, or if no type suits.
  Type payload;
};

/// Whether `type` is one of the shape dialect's.
bool isShapeDialectType(Type type);

/// Whether `op`, which may be null, is one of the shape dialect's.
bool isShapeOp(Operation *op);

/// Whether `type` is a 1-D tensor of indices.
bool isExtentTensor(Type type);

/// A type to which both can be cast, or `NoneType`. Either may be null.
Type joinPayloadTypes(Type first, Type second);

/// Infers ranks and payloads for a whole module, optimistically in loops and
/// in recursion.
class ShapeLayoutAnalysis {
public:
  explicit ShapeLayoutAnalysis(ModuleOp module);

  /// Null if the value or operand is at no join point, or at one that has
  /// nothing to do with shapes.
  const ShapeLayout *find(Value value) const {
    return layouts.lookup(value.getAsOpaquePointer());
  }
  const ShapeLayout *find(OpOperand &operand) const {
    return layouts.lookup(&operand);
  }

  /// Gives the copy that `mapping` describes the layouts of the original.
  void copy(const IRMapping &mapping);

private:
  std::deque<ShapeLayout> storage;
  DenseMap<void *, const ShapeLayout *> layouts;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_TRANSFORMS_SHAPELAYOUTANALYSIS_H
