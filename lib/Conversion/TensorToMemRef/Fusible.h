//===- Fusible.h - Bufferizing so that blocks can be fused ------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TENSORTOMEMREF_FUSIBLE_H
#define TIR_LIB_CONVERSION_TENSORTOMEMREF_FUSIBLE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Replaces pads, concatenations, slices, reshapes, packs and unpacks by
/// `linalg.generic`s that gather. Those can be inlined, and views cannot.
void expandDataMovement(func::FuncOp function);

/// Gives each structured op that overwrites its destination a new one, so that
/// a buffer has one writer.
void separateResults(func::FuncOp function);

/// Replaces each `memref.alloc` that cannot leave its block by a
/// `tir.alloc_buffer`.
void scopeTemporaries(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TENSORTOMEMREF_FUSIBLE_H
