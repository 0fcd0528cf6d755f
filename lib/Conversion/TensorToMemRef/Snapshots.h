//===- Snapshots.h - Tensors that are made from buffers ---------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TENSORTOMEMREF_SNAPSHOTS_H
#define TIR_LIB_CONVERSION_TENSORTOMEMREF_SNAPSHOTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Has each `bufferization.to_tensor` without `restrict` take a copy, since
/// upstream's bufferization refuses it. Passes that bufferize only their own
/// ops leave such ops, as torch-mlir's for `tm_tensor` do.
void takeSnapshots(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TENSORTOMEMREF_SNAPSHOTS_H
