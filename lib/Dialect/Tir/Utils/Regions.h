//===- Regions.h - Small rewrites of bodies ---------------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_UTILS_REGIONS_H
#define TIR_LIB_DIALECT_TIR_UTILS_REGIONS_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// Moves all of `body` but its terminator to just before `point`.
void inlineBody(Block *body, Operation *point);

/// Appends copies of the ops of `from` to `to`, with its arguments as they are.
void cloneBody(Block *from, Block *to, IRMapping &mapping);

/// Puts all of `body` under a new `tir.if`, and returns that.
IfOp wrapBody(Block *body, ArrayRef<Condition> conditions,
              bool withElse = false);

/// The outermost of `op` and the loops, blocks and branches around it that
/// `mayLeave` allows. That is never between the bound loops of a kernel.
Operation *climb(Operation *op, function_ref<bool(Operation *)> mayLeave);

/// Counts the ops in `op`, itself included.
size_t countOps(Operation *op);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_UTILS_REGIONS_H
