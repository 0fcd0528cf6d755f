//===- Stage.h - A block as fusion and the rules see it ---------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_STAGE_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_STAGE_H

#include "tir/Dialect/Tir/Analysis/Access.h"

namespace mlir::tir {

inline constexpr StringLiteral kInBoundsMark = "tir.in_bounds";

/// The structure of a block, in terms of its iterators. It guides choices, and
/// proves nothing: the primitives do that. It is a snapshot.
struct Stage {
  enum class Kind : uint8_t {
    Map,
    Reduction,
    /// A reduction that reuses each of two inputs along a spatial axis.
    Contraction,
  };

  /// An iterator that takes more than one value.
  struct Axis {
    Value variable;
    bool isReduce;
    IndexExpr extent;
  };

  static Stage of(BlockOp block);
  /// The stage of `nest`, if that is one block in plain loops: serial, and one
  /// for each iterator.
  static std::optional<Stage> ofNest(Operation *nest);

  const Axis *findAxis(Value variable) const;
  /// The axes that `access` depends on.
  SmallVector<Value> getAxesOf(const Access &access) const;
  SmallVector<Value> getAxes(bool isReduce) const;
  /// The axis whose next value is at the next element of `access`, or null.
  Value getInnermostAxis(const Access &access) const;
  /// Whether `access` gets to another element at each spatial point.
  bool spans(const Access &access) const;
  /// Whether each subscript of `access` is one axis, or 0.
  bool isDirect(const Access &access) const;
  /// The product of the extents of `variables`, if they are constant.
  std::optional<int64_t> countPoints(ArrayRef<Value> variables) const;
  bool isReduction() const { return kind != Kind::Map; }
  /// Whether it only moves or repeats values.
  bool isFree() const { return kind == Kind::Map && cost == 0 && !hasBranch; }

  BlockOp block;
  /// The outermost loop that holds nothing else, or the block.
  Operation *nest;
  Kind kind = Kind::Map;
  SmallVector<Axis, 0> axes;
  /// Iterators that are always 0 are left out of subscripts. Neither list has
  /// the accesses of the init, and `reads` has no accumulator.
  Accesses reads, writes;
  /// A rough count of the vector instructions for the arithmetic of a point.
  unsigned cost = 0;
  bool hasBranch = false;
};

/// Whether a subscript of `access` depends on `variable`.
bool uses(const Access &access, Value variable);

/// The spatial axes of the last of `stages` along which all of them can be cut
/// into independent pieces. Each other stage must feed a later one.
SmallVector<Value> findSharedAxes(ArrayRef<const Stage *> stages);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_STAGE_H
