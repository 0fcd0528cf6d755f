//===- Lowering.h - What the shape passes share -----------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_TRANSFORMS_LOWERING_H
#define TIR_LIB_DIALECT_SHAPE_TRANSFORMS_LOWERING_H

#include "ShapeValues.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

/// What the result of a loop over shapes of unknown rank means, for the prover,
/// which cannot read it from the loop.
struct Relation {
  enum class Kind : uint8_t { Equal, Broadcastable };

  Kind kind;
  Extents lhs, rhs;
};

/// What the prover is told of a lowered module.
struct Annotations {
  /// An attribute of this name passes from an op to the checks made for it.
  StringAttr tag;
  DenseMap<Value, Relation> relations;
  /// The two operands of each broadcast of unknown rank, by its tensor.
  DenseMap<Value, std::pair<Extents, Extents>> broadcasts;
};

/// Whether anything in `root` is an op or a type of the shape dialect.
bool usesShapeDialect(Operation *root);

/// What --tir-lower-shape does. With `annotations`, it stops as soon as the
/// module is fit for analysis, and leaves it invalid.
LogicalResult lowerShapes(ModuleOp module, Annotations *annotations = nullptr);

/// Builds the meaning of `op`, which has no regions, and defines its results.
/// Returns nothing if it has no rule for `op`.
std::optional<LogicalResult> lowerShapeOp(ShapeValues &values, Operation *op,
                                          Annotations *annotations);

/// Refuses what the verifiers of the shape dialect let through, and cannot run.
LogicalResult checkShapeOps(ModuleOp module);

/// Warns of each index or tensor that is poison, and that a shape op takes.
void warnOfPoison(ModuleOp module);

/// A type that stands for `parts` until `flattenTuples` takes it apart.
Type getFlattenedTupleType(MLIRContext *context, ArrayRef<Type> parts);
LogicalResult flattenTuples(ModuleOp module);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_TRANSFORMS_LOWERING_H
