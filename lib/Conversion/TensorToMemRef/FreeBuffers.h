//===- FreeBuffers.h - Freeing what bufferization made ----------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TENSORTOMEMREF_FREEBUFFERS_H
#define TIR_LIB_CONVERSION_TENSORTOMEMREF_FREEBUFFERS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Before a script, which may bufferize: tells the memrefs that `function` has
/// now from those that it may get.
void markBeforeScript(func::FuncOp function);

/// Before bufferization: marks the memrefs of `function` as its own to free.
void markOwnMemRefs(func::FuncOp function);

/// After it: frees all other buffers, and removes the marks.
LogicalResult freeBuffers(func::FuncOp function, SymbolTableCollection &tables);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TENSORTOMEMREF_FREEBUFFERS_H
