//===- VectorLoops.h - Fitting loops to vectors -----------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_CPU_VECTORLOOPS_H
#define TIR_LIB_CODEGEN_CPU_VECTORLOOPS_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// How many of the widest elements that `loop` touches fit in `vectorBits`.
int64_t countLanes(ForOp loop, unsigned vectorBits);

inline constexpr StringLiteral kSpareLanesMark = "tir.spare_lanes";

/// Finds those stores under `root`.
void markSpareLanes(Operation *root);

/// Turns each vectorized loop of dynamic extent into a loop over vectors of
/// `vectorBits`.
void stripMineVectorLoops(Operation *root, unsigned vectorBits);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_CPU_VECTORLOOPS_H
