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

#include <random>

namespace mlir::tir {

using Loops = SmallVector<ForOp>;
using Blocks = SmallVector<BlockOp>;

/// In a list of integers, the factor that is left to be inferred.
inline constexpr int64_t kInferredFactor = -1;

/// Which block or loop to look for.
struct Query {
  /// The empty name fits all.
  StringRef name;
  /// Only in the function of this name.
  std::optional<StringRef> function = std::nullopt;
  /// Which of several matches, from 0, in the order of the text.
  std::optional<uint64_t> nth = std::nullopt;
};

/// The one block in `root` that `query` describes.
Outcome<BlockOp> getBlock(Operation *root, const Query &query);

/// The same, but "root" is the function, as in TVM, if no block has that name.
Outcome<Operation *> getBlockOrRoot(Operation *root, const Query &query);

/// The one loop in `root` that `query` describes.
Outcome<ForOp> getLoop(Operation *root, const Query &query);

/// A query that finds the block, loop or function `op` in `root`.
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

/// Gives the iterations of `loop` to the GPU index `thread`, as "threadIdx.x".
Outcome<> bind(RewriterBase &rewriter, ForOp loop, StringRef thread);

/// The outermost blocks inside `op`.
Blocks getChildBlocks(Operation *op);

/// The earlier blocks beside `block` that write a buffer which it uses.
Blocks getProducers(BlockOp block);

/// The later blocks beside `block` that use a buffer which it writes.
Blocks getConsumers(BlockOp block);

/// The child blocks of `op` that write a buffer from outside it.
Blocks getOutputBlocks(Operation *op);

/// Replaces `loops`, which have one extent, by one loop. So it does with the
/// loops around each, up to those that they share.
Outcome<ForOp> merge(RewriterBase &rewriter, ArrayRef<ForOp> loops);

/// Replaces `loop` by one loop for each of `lengths`, one after the other. One
/// length may be absent, and takes the rest; otherwise a further loop does.
Outcome<Loops> loopPartition(RewriterBase &rewriter, ForOp loop,
                             ArrayRef<std::optional<int64_t>> lengths);

/// Puts a loop of one iteration around the loop or block `op`.
Outcome<ForOp> addUnitLoop(RewriterBase &rewriter, Operation *op);

/// Makes iterator `order[i]` of `block` its `i`th.
Outcome<> reorderBlockIterVar(RewriterBase &rewriter, BlockOp block,
                              ArrayRef<int64_t> order);

/// Computes the value that `block` stores at each place that loads it, and
/// erases the block.
Outcome<> computeInline(RewriterBase &rewriter, BlockOp block);

/// Inlines the cheap blocks of the function `name`, in the module `root`, and
/// replaces each group of the others by a call of a kernel. All are replaced.
Outcome<> fuseKernels(RewriterBase &rewriter, Operation *root, StringRef name);

/// Does what `block` does in its one producer, and erases the block.
Outcome<> reverseComputeInline(RewriterBase &rewriter, BlockOp block);

/// Does what `epilogue` does in the last step of `reduction`, and erases it.
Outcome<> fuseReductionEpilogue(RewriterBase &rewriter, BlockOp reduction,
                                BlockOp epilogue);

/// Makes `block` use a temporary that its iterators index directly, in place of
/// its `index`th input or output. Returns the block that copies.
Outcome<BlockOp> reindex(RewriterBase &rewriter, BlockOp block, uint64_t index,
                         bool isWrite);

/// Moves the `index`th output of `block`, a temporary, to `scope`.
Outcome<> setScope(RewriterBase &rewriter, BlockOp block, uint64_t index,
                   Scope scope);

/// Pads that temporary, so that `stride[axis] % factor == offset`.
Outcome<> storageAlign(RewriterBase &rewriter, BlockOp block, uint64_t index,
                       int64_t axis, int64_t factor, int64_t offset);

/// Gives each iteration of the reduce `loop` a partial result, in a temporary
/// whose dimension `axis` is that loop. The block under the loop goes on to
/// join them. Returns the block that computes them.
Outcome<BlockOp> rfactor(RewriterBase &rewriter, ForOp loop, int64_t axis);

/// Keeps element `i` of an input or output of `block` at `map(i)`, in all of
/// the function. Other elements are set to `padding`, if that is not null.
Outcome<> transformLayout(RewriterBase &rewriter, BlockOp block, uint64_t index,
                          bool isWrite, AffineMap map,
                          Attribute padding = nullptr);

/// Gives `block` the iterators `map(iterators)`, and a new loop for each.
Outcome<> transformBlockLayout(RewriterBase &rewriter, BlockOp block,
                               AffineMap map);

/// Rounds the extent of each iterator up to a multiple of its entry in
/// `multiples`, with padded copies of the buffers.
Outcome<> padEinsum(RewriterBase &rewriter, BlockOp block,
                    ArrayRef<int64_t> multiples);

/// Splits `B[i] = condition ? value : constant` into a block that stores the
/// constant, just before `loop`, and one under the condition. Returns the
/// first.
Outcome<BlockOp> decomposePadding(RewriterBase &rewriter, BlockOp block,
                                  ForOp loop);

/// Puts a block around one loop, with iterators that count its tiles; or around
/// the nests of some blocks.
Outcome<BlockOp> blockize(RewriterBase &rewriter,
                          ArrayRef<Operation *> targets);

/// Makes lowering use an intrinsic for the loop or block `op`. `intrinsic` is
/// as for `Intrinsic::parse`. Where the context has a JIT, its implementation
/// is first run against its description.
Outcome<> tensorize(RewriterBase &rewriter, Operation *op, StringRef intrinsic);

/// Sets an annotation of a loop, a block or a function; or, if `value` is null,
/// removes it.
Outcome<> annotate(RewriterBase &rewriter, Operation *op, StringRef key,
                   Attribute value);

/// The same seed gives the same draws on every machine.
using Random = std::mt19937_64;

/// `count` factors whose product is the extent of `loop`. If that is not a
/// positive constant, the first is `kInferredFactor`. A `decision` stands in
/// for the draw, and is fitted to the extent.
Outcome<SmallVector<int64_t>>
samplePerfectTile(Random &random, ForOp loop, int64_t count,
                  int64_t maxInnermost,
                  std::optional<ArrayRef<int64_t>> decision = {});

/// The position of one of `weights`, drawn in proportion to them.
Outcome<int64_t> sampleCategorical(Random &random, Location loc,
                                   ArrayRef<double> weights,
                                   std::optional<int64_t> decision = {});

/// Where a producer is computed. The decision is the depth of a loop around its
/// first consumer, or one of the two constants.
struct ComputeLocation {
  static constexpr int64_t kRoot = -1, kInline = -2;
  int64_t decision;
  /// The loop, the function for `kRoot`, or the block itself for `kInline`.
  Operation *op;
};

/// One of the places that `block` is proved to be able to go to.
Outcome<ComputeLocation>
sampleComputeLocation(Random &random, BlockOp block,
                      std::optional<int64_t> decision = {});

} // namespace mlir::tir

#endif // TIR_SCHEDULE_PRIMITIVES_H
