//===- Relocation.h - Giving a block new loops ------------------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_RELOCATION_H
#define TIR_LIB_SCHEDULE_RELOCATION_H

#include "Nest.h"

namespace mlir::tir {

/// What compute_at and reverse_compute_at share: a block leaves its loops for
/// new ones under a target loop.
///
/// The spatial loops are made anew. The reduce loops are copied with their
/// bindings, so each point gets the same terms in the same order.
class Relocation {
public:
  /// 1. Only loops are between the block and the loops that it shares with the
  ///    target, and both are in the same parent block.
  /// 2. Runs with different spatial iterators do not depend on each other.
  /// 3. No loop or condition serves both spatial and reduce iterators.
  static Outcome<Relocation> plan(Edit &edit, BlockOp block, ForOp target);

  /// The innermost MLIR block that holds the block before and after the move.
  Block *getScope() const { return scope; }
  /// The outermost of the block's own reduce loops, or null.
  ForOp getOutermostReduceLoop() const;
  /// The block's spatial points, as if it had no reduce loops.
  Footprint getSpatialPoints() const;
  /// `footprint`, of an op in the block, as if the block had no reduce loops.
  Footprint withoutReduceLoops(Footprint footprint) const;
  /// The first and last op in the scope that the block passes on its way to
  /// `point`.
  std::pair<Operation *, Operation *> getPassedOps(Operation *point) const;

  /// Which points of the block belong to a tile of a buffer.
  enum class Fit : uint8_t {
    /// Those that touch it at all.
    Overlap,
    /// Those for which it holds the last element that they touch.
    Last,
  };

  /// Narrows the new loops to `tile`, where the block's `accesses` to the
  /// buffer allow it. They must leave the block's iterators unresolved.
  void fitTo(const Box &tile, ArrayRef<Footprint> accesses, Value buffer,
             Fit fit);
  /// Whether the new loops depend on `value`.
  bool uses(Value value) const;

  /// Moves the block into new loops before `point`, with `guards` added to its
  /// predicate.
  Outcome<> move(Operation *point, ArrayRef<Condition> guards,
                 bool preserveUnitLoops);
  /// Erases the old loops that are left empty, and commits the edit.
  Outcome<> finish();

private:
  Relocation(Edit &edit, BlockOp block, Block *scope)
      : edit(&edit), block(block), scope(scope) {}

  bool usesReduceLoop(const IndexExpr &expr) const;
  Outcome<> checkIndependence() const;
  Nest buildSpatialNest(Operation *point, bool preserveUnitLoops);

  Edit *edit;
  BlockOp block;
  Block *scope;
  Loops oldLoops;
  Loops reduceLoops;
  /// For each iterator, the span that `fitTo` found for it.
  SmallVector<std::optional<Span>, 0> spans;
};

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_RELOCATION_H
