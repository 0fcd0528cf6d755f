//===- Tiles.h - Choosing the tiles of a contraction ------------*- C++ -*-===//

#ifndef TIR_LIB_AUTOSCHEDULE_CPU_TILES_H
#define TIR_LIB_AUTOSCHEDULE_CPU_TILES_H

#include "Defaults.h"

#include <cstdint>
#include <optional>

namespace mlir::tir {

/// A contraction as `batches` products of `groups * rows` x `k` by `k` x
/// `columns`. A register tile does not cross from one group of rows to the
/// next.
struct Product {
  int64_t batches = 1, groups = 1, rows = 1, columns = 1, k = 1;
  /// Where the operands are stored in tiles, there are this many strips of
  /// `columns` each. A register tile may span several whole strips.
  int64_t strips = 1;
  /// Columns in one register.
  int64_t lanes = 1;
  /// The cycles to pack one element, and to store one of the result.
  double packing = 0, storing = 0;
  /// The cycles to fetch one element that is packed already.
  double fetching = 0;
  /// Whether `columns` is only an estimate.
  bool isDynamic = false;
  /// Whether an operand is stored in panels that are wider than a register.
  bool hasWidePanels = false;
};

struct RegisterTile {
  int64_t rows, vectors;
  /// An estimate for the whole product.
  double cycles;
};

/// The rows of the highest tile of `vectors` that fits in the registers.
int64_t getMostRows(int64_t vectors, const Defaults &defaults);

/// The tile that takes the fewest cycles, counting the tiles that are cut
/// short. With `onlyVectors`, the best of that width.
RegisterTile chooseRegisterTile(const Product &product,
                                const Defaults &defaults,
                                std::optional<int64_t> onlyVectors = {});

/// The share of one task: some panels of columns, for one of `bands` of rows.
struct CacheBlock {
  int64_t panels, bands;
};

/// The block with which the slowest of `cores` ends first. A panel has `width`
/// columns.
CacheBlock chooseCacheBlock(const Product &product, int64_t width,
                            int64_t mostPanels, int64_t cores,
                            int64_t mostBands);

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_CPU_TILES_H
