//===- TiledLoops.h - Loops that update a tensor in place -------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TENSORTOMEMREF_TILEDLOOPS_H
#define TIR_LIB_CONVERSION_TENSORTOMEMREF_TILEDLOOPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Before bufferization. Upstream's tiling and fusion leave each producer
/// behind, to be measured. This takes those sizes from its operands, so that it
/// is dead.
void resolveTileSizes(func::FuncOp function);

/// Also before it. A step that computes a small tensor anew copies that into
/// the one which it was handed. That costs less than to allocate in each step.
void carryInPlace(func::FuncOp function);

/// After it. A loop no longer carries a buffer that it updates in place, so
/// that deallocation sees whose that is, and returns it without a copy.
void dropCarriedBuffers(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TENSORTOMEMREF_TILEDLOOPS_H
