//===- Magnitude.h - How far from 0 an index can get ------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_MAGNITUDE_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_MAGNITUDE_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// The least magnitude that may not fit in an index.
inline constexpr double kOverflow = 0x1p63;

/// No dimension of an argument has this many elements: entry points check it.
inline constexpr int64_t kSizeLimit = int64_t(1) << 48;

/// What to take for the values that the program's text does not bound.
struct Scale {
  /// The size of a dimension.
  double size;
  /// The variable of a loop whose extent is not constant.
  double count;
  /// Anything else, such as a parameter or a loaded index.
  double other;
  /// Whether `count` gives way to a smaller magnitude of the loop's extent.
  bool followsExtents = false;

  /// All that can happen. A loop of unknown extent is taken to be cut short by
  /// time; the limits that are compared with leave it a factor of 4096 more.
  static Scale worst() { return {kSizeLimit, 0x1p40, kOverflow, true}; }
  /// Under which an offset into an array fits, and a polynomial hash does not.
  static Scale usual() { return {0x1p8, 0x1p34, kOverflow}; }
  /// Under which `i * stride` fits as well, for a stride that is a parameter.
  static Scale modest() { return {0x1p8, 0x1p20, 0x1p20}; }
  /// Which leaves what is large whatever the sizes are.
  static Scale unit() { return {1, 1, kOverflow}; }
};

/// A bound on the absolute value of `expr`, as an ideal integer.
double getMagnitude(const IndexExpr &expr, const Scale &scale);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_MAGNITUDE_H
