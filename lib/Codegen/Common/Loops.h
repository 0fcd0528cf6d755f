//===- Loops.h - Unrolling loops, and moving their guards -------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_LOOPS_H
#define TIR_LIB_CODEGEN_COMMON_LOOPS_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {

/// Replaces the unrolled loops under `root` by copies of their bodies.
void unrollLoops(Operation *root);

/// Makes `loop` run its iterations `[begin, end)`.
void setRange(ForOp loop, const IndexExpr &begin, const IndexExpr &end);

/// Removes the guards and loops under `root` that the context settles, and
/// those that are empty. Slower and stronger if `useSolver` is set.
void simplifyGuards(Operation *root, bool useSolver);

/// The branch that holds all that `body` does, or null.
IfOp getOnlyBranch(Block *body);

/// Moves guards out of the loops under `root`, or into their bounds.
void splitAtGuards(Operation *root);

/// Moves out only those that use no loop, before versions of a loop hide them.
/// One may be all that keeps a fused loop of two negative extents from running.
void hoistLooplessGuards(Operation *root);

/// Whether `loop` is short and fixed, so that it is best kept free of guards
/// rather than given variable bounds.
bool isTileLoop(ForOp loop);

/// Whether all loops inside `loop` are tile loops.
bool isHotLoop(ForOp loop);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_LOOPS_H
