//===- TileComparison.h - Two functions on the same tiles -------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_TILECOMPARISON_H
#define TIR_LIB_EXECUTION_TILECOMPARISON_H

#include "Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Each tile is the far corner of a buffer that is so much larger in each
/// dimension. So code that ignores strides or offsets gives other results.
inline constexpr int64_t kTileMargin = 3;

struct TileTrials {
  /// Of each kind of data.
  unsigned count = 8;
  uint64_t seed = 0;
  /// The difference that floats may have, relative to the largest element. By
  /// default it follows from the description.
  std::optional<double> tolerance;
};

/// Calls a function on such buffers. Returns why it failed, or else nothing.
using TileFunction = function_ref<std::string(ArrayRef<Array>)>;

/// Runs both on whole numbers, fractions, numbers of many magnitudes, and
/// extremes. `description` is the source of the first. Returns a counterexample
/// in words, or else the empty string; and nothing if the first takes none of
/// the data.
std::optional<std::string> findCounterexample(func::FuncOp description,
                                              TileFunction described,
                                              TileFunction implemented,
                                              const TileTrials &trials);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_TILECOMPARISON_H
