//===- Tiles.cpp - Choosing the tiles of a contraction --------------------===//

// The model is a core that starts two multiply-adds and two loads in a cycle.

#include "Tiles.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <limits>

using namespace mlir::tir;

static double toReal(int64_t count) { return static_cast<double>(count); }

static int64_t divideUp(int64_t count, int64_t by) {
  return llvm::divideCeilSigned(count, by);
}

/// The cycles for one step of K in a tile.
static double getStepCycles(int64_t rows, int64_t vectors,
                            const Defaults &defaults) {
  constexpr double kL2BytesPerCycle = 24;
  // Loads do not hide behind the arithmetic entirely.
  constexpr double kPerRow = 0.04, kPerVector = 0.2;
  if (rows == 0 || vectors == 0)
    return 0;
  return std::max({toReal(rows * vectors) / 2, toReal(rows + vectors) / 2,
                   toReal(defaults.accumulators + 1) / 2,
                   toReal(vectors * defaults.vectorBytes) / kL2BytesPerCycle}) +
         kPerRow * toReal(rows) + kPerVector * toReal(vectors);
}

int64_t mlir::tir::getMostRows(int64_t vectors, const Defaults &defaults) {
  // Beside the sums: a row of one operand, and an element of the other.
  return (defaults.registers - 1) / vectors - 1;
}

RegisterTile mlir::tir::chooseRegisterTile(const Product &product,
                                           const Defaults &defaults,
                                           std::optional<int64_t> onlyVectors) {
  int64_t allVectors = divideUp(product.columns, product.lanes);
  RegisterTile best = {1, 1, std::numeric_limits<double>::infinity()};
  for (int64_t vectors = onlyVectors.value_or(1);
       vectors <= onlyVectors.value_or(defaults.rowVectors); ++vectors) {
    // A width that is likely to divide the columns, and wastes few otherwise.
    if (product.isDynamic && !onlyVectors && vectors > 1 &&
        (!llvm::isPowerOf2_64(vectors) ||
         vectors * product.lanes > defaults.dynamicWidth))
      continue;
    if (product.hasWidePanels && !onlyVectors && !llvm::isPowerOf2_64(vectors))
      continue;
    bool spansStrips = allVectors > 0 && vectors > allVectors &&
                       vectors % allVectors == 0 && product.strips > 1;
    for (int64_t rows = 1;
         rows <= std::min(defaults.tileRows, getMostRows(vectors, defaults));
         ++rows) {
      auto getPanelCycles = [&](int64_t width) {
        int64_t whole = product.rows / rows;
        return toReal(whole) * getStepCycles(rows, width, defaults) +
               getStepCycles(product.rows % rows, width, defaults);
      };
      int64_t run = spansStrips ? allVectors * product.strips : allVectors;
      int64_t panels = run / vectors;
      double cycles = toReal(panels) * getPanelCycles(vectors) +
                      getPanelCycles(run % vectors);
      cycles /= spansStrips ? toReal(product.strips) : 1;
      if (cycles < best.cycles)
        best = {rows, vectors, cycles};
    }
  }
  best.cycles =
      toReal(product.batches) * toReal(product.strips) *
      (best.cycles * toReal(product.groups) * toReal(product.k) +
       toReal(product.columns) *
           (toReal(product.k) * product.packing +
            toReal(product.groups) * toReal(product.rows) * product.storing));
  return best;
}

CacheBlock mlir::tir::chooseCacheBlock(const Product &product, int64_t width,
                                       int64_t mostPanels, int64_t cores,
                                       int64_t mostBands) {
  // To fetch one element of the rows again, for another block.
  constexpr double kStreamCycles = 0.15;
  int64_t allPanels = std::max<int64_t>(divideUp(product.columns, width), 1);
  mostPanels = std::clamp<int64_t>(mostPanels, 1, allPanels);
  double perElement = product.packing + product.fetching;
  CacheBlock best = {1, 1};
  double least = std::numeric_limits<double>::infinity();
  for (int64_t bands = 1; bands <= std::min(cores, mostBands); ++bands) {
    double rows = toReal(product.groups) * toReal(product.rows) / toReal(bands);
    for (int64_t panels = mostPanels; panels >= 1; --panels) {
      int64_t blocks = divideUp(allPanels, panels);
      int64_t tasks = divideUp(product.batches * bands * blocks, cores);
      // The last block of each band may be short.
      int64_t whole = tasks / blocks, rest = tasks % blocks;
      double columns = toReal(whole) * toReal(product.columns) +
                       toReal(rest * panels * width);
      double cycles =
          columns * (rows / toReal(2 * product.lanes) + perElement) +
          toReal(tasks) * rows * kStreamCycles;
      // More bands pack more in all, which shows when fewer threads run.
      cycles += perElement * toReal(product.batches * (bands - 1)) *
                toReal(product.columns) / toReal(cores);
      if (cycles < least) {
        least = cycles;
        best = {panels, bands};
      }
    }
  }
  return best;
}
