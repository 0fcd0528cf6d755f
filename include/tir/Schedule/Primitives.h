//===- Primitives.h - The schedule primitives -------------------*- C++ -*-===//
//
// Each primitive keeps the result of the program or refuses, and a refusal
// leaves the IR as it was. Beside its own rules, each refuses to make a
// parallel, vectorized or unrolled loop illegal, or to pass a limit.
//
// Loops and blocks are moved, not cloned, so one that is not said to be
// replaced stays the same op. All changes go through the given rewriter.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_SCHEDULE_PRIMITIVES_H
#define TIR_SCHEDULE_PRIMITIVES_H

#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "mlir/IR/PatternMatch.h"

namespace mlir::tir {

using Loops = SmallVector<ForOp>;

/// Which block or loop to look for.
struct Query {
  StringRef name;
  /// Only in the function of this name.
  std::optional<StringRef> function = std::nullopt;
  /// Which of several matches, from 0, in the order of the text.
  std::optional<uint64_t> nth = std::nullopt;
};

/// The one block in `root` that `query` describes.
Outcome<BlockOp> getBlock(Operation *root, const Query &query);

/// The one loop in `root` that `query` describes.
Outcome<ForOp> getLoop(Operation *root, const Query &query);

/// A query that finds the block or loop `op` in `root`.
Query getQuery(Operation *root, Operation *op);

/// The loops around `block`, outermost first, up to the block around it.
Loops getLoops(BlockOp block);

/// Replaces `loop` by a nest with the extents `factors`. One may be absent, and
/// is then inferred. Iterations past the old extent are skipped by a predicate.
Outcome<Loops> split(RewriterBase &rewriter, ForOp loop,
                     ArrayRef<std::optional<int64_t>> factors);

/// Replaces the perfect nest `loops` by one loop.
Outcome<ForOp> fuse(RewriterBase &rewriter, ArrayRef<ForOp> loops);

/// Puts `loops` in the given order, in the places that they hold in their nest.
Outcome<> reorder(RewriterBase &rewriter, ArrayRef<ForOp> loops);

/// Moves the producer `block` under `loop`, where each iteration computes what
/// it consumes. The block's loops are replaced.
Outcome<> computeAt(RewriterBase &rewriter, BlockOp block, ForOp loop,
                    bool preserveUnitLoops = false);

/// Moves the consumer `block` under `loop`, where each iteration consumes what
/// it produced. The block's loops are replaced.
Outcome<> reverseComputeAt(RewriterBase &rewriter, BlockOp block, ForOp loop,
                           bool preserveUnitLoops = false);

/// The buffers that `block` reads, or writes, in the order that `cacheRead` and
/// `cacheWrite` count them. As in TVM, what an `init` starts is not read.
SmallVector<Value> getBuffers(BlockOp block, bool isWrite);

/// Makes `block` read a copy of its `index`th input. With `at`, each iteration
/// of that loop copies its own tile. Returns the block that copies.
Outcome<BlockOp> cacheRead(RewriterBase &rewriter, BlockOp block,
                           uint64_t index, Scope scope, ForOp at = nullptr);

/// Makes `block` write a temporary instead of its `index`th output. With `at`,
/// each iteration of that loop stages its own tile. The temporary is filled
/// first if old values matter. Returns the block that writes it back.
Outcome<BlockOp> cacheWrite(RewriterBase &rewriter, BlockOp block,
                            uint64_t index, Scope scope, ForOp at = nullptr);

/// Moves the `init` of `block` into a block of its own, just before `loop`.
/// Returns that block.
Outcome<BlockOp> decomposeReduction(RewriterBase &rewriter, BlockOp block,
                                    ForOp loop);

/// Runs the iterations of `loop` on several threads.
Outcome<> parallel(RewriterBase &rewriter, ForOp loop);

/// Runs the iterations of `loop` as the lanes of vectors.
Outcome<> vectorize(RewriterBase &rewriter, ForOp loop);

/// Runs `loop` as copies of its body.
Outcome<> unroll(RewriterBase &rewriter, ForOp loop);

} // namespace mlir::tir

#endif // TIR_SCHEDULE_PRIMITIVES_H
