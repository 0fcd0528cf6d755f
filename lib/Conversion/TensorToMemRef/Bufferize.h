//===- Bufferize.h - Tensors as buffers -------------------------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TENSORTOMEMREF_BUFFERIZE_H
#define TIR_LIB_CONVERSION_TENSORTOMEMREF_BUFFERIZE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Marks `function` before a script that may bufferize it. The script then does
/// not write the caller's tensors, and `tir-bufferize` frees what it allocates.
void guardAgainstBufferization(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TENSORTOMEMREF_BUFFERIZE_H
