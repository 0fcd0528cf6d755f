//===- Operands.h - The layouts of a contraction's operands -----*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_OPERANDS_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_OPERANDS_H

#include "Stage.h"

namespace mlir::tir {

/// The longest side of a tile of an operand that is stored in tiles.
inline constexpr int64_t kMaxStoredTile = 32;

/// The dimension that `axis` alone indexes, if it appears in no other.
inline std::optional<size_t> findDimension(const Access &access, Value axis) {
  const IndexExpr *found = llvm::find(access.indices, IndexExpr(axis));
  if (found == access.indices.end() ||
      llvm::count_if(access.indices, [&](const IndexExpr &index) {
        return index.uses(axis);
      }) != 1)
    return std::nullopt;
  return found - access.indices.begin();
}

/// The spatial axes that `read` has, and that another read of `stage` lacks:
/// its rows or its columns, and no batch.
inline SmallVector<Value> getOwnAxes(const Stage &stage, const Access &read) {
  return llvm::filter_to_vector(
      stage.getAxes(/*isReduce=*/false), [&](Value axis) {
        return uses(read, axis) &&
               !llvm::all_of(stage.reads, [&](const Access &other) {
                 return uses(other, axis);
               });
      });
}

/// Whether the rows and the columns of the contraction `stage` each have an
/// axis over tiles and one within a tile, as those of `linalg.mmt4d` do.
inline bool hasTiledOperands(const Stage &stage) {
  const Stage::Axis *last =
      stage.findAxis(stage.getInnermostAxis(stage.writes.front()));
  return last &&
         last->extent.asConstant().value_or(kMaxStoredTile + 1) <=
             kMaxStoredTile &&
         llvm::count_if(stage.reads, [&](const Access &read) {
           return getOwnAxes(stage, read).size() > 1;
         }) > 1;
}

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_OPERANDS_H
