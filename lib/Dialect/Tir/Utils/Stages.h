//===- Stages.h - What import and fusion both do to stages ------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_UTILS_STAGES_H
#define TIR_LIB_DIALECT_TIR_UTILS_STAGES_H

#include "Dialect/Tir/Analysis/Stage.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tir {

/// The annotation of a contraction: it shares a kernel with the reductions of
/// rows beside it, however large its operands are.
inline constexpr StringLiteral kFuseRowsKey = "fuse_rows";

/// The MLIR blocks of `function` that are outside all tir loops and blocks.
SmallVector<Block *> getFusibleBlocks(func::FuncOp function);

/// Simplifies the subscripts in `block`, merges its equal loads, and erases
/// what it then does not need.
void tidyBlock(BlockOp block);

/// Whether `stage` reads the same if it runs just before `point`, a later op
/// beside it.
bool canDelay(Aliasing &aliasing, const Stage &stage, Operation *point);

/// The earlier maps that do nothing but set the accumulators of `reduction`.
SmallVector<Stage, 0> findStarts(Aliasing &aliasing, const Stage &reduction);

/// Makes those the init of each reduction in `body`. An empty reduction runs no
/// init, so if `mayBeEmpty`, only those of constant extent get one.
void foldInits(Block *body, bool mayBeEmpty,
               OpBuilder::Listener *listener = nullptr);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_UTILS_STAGES_H
