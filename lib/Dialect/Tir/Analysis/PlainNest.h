//===- PlainNest.h - The nests that fusion and the rules take ---*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_PLAINNEST_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_PLAINNEST_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

struct PlainNest {
  /// The one block of the nest, or null if that is not plain.
  BlockOp block;
  /// Then the op that is in the way, and what to say after its name.
  Operation *obstacle = nullptr;
  StringRef complaint = "";
};

/// A plain nest is one block in serial loops, one for each iterator.
PlainNest matchPlainNest(Operation *nest);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_PLAINNEST_H
