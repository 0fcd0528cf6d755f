//===- Contraction.cpp - The GPU rule for matmuls and convolutions --------===//

// The loops come out as:
//
//   batches, tiles of rows, tiles of columns      bound to the blocks
//     the sums start                              in registers
//     tiles of K                                  pipelined
//       fetch a tile of A, and one of B           into shared memory
//       threads, or warps: K, their sums
//     the epilogue, or a copy to the output
//
// The product is padded to whole tiles, so only fetches and stores have guards.

#include "Product.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tir;

/// The threads, or the warps, along each side of a tile.
static constexpr int64_t kThreadsAlong = 16, kWarpsAlong = 2;
/// The K of one `mma.sync`, and the side of the squares of sums that are
/// spread over a warp.
static constexpr int64_t kMmaK = 16, kSquare = 8;
static constexpr int64_t kSectorBytes = 32, kBankRowBytes = 128;

namespace {
class GpuContractionRule {
public:
  GpuContractionRule(GpuRule &rule, const MatrixProduct &product,
                     ArrayRef<BlockOp> foreign)
      : rule(rule), foreign(foreign), product(product), block(product.block),
        element(getElementTypeOrSelf(product.getOperand(0).buffer)),
        sum(getElementTypeOrSelf(getBuffers(block, /*isWrite=*/true)[0])),
        bytes(std::max(getElementBytes(product.getOperand(0)),
                       getElementBytes(product.getOperand(1)))),
        byWarps(rule.usesTensorCores && (element.isF16() || element.isBF16())) {
  }

  void run() {
    chooseSizes();
    tile();
    if (rule.hasFailed())
      return;
    BlockOp epilogue = placeEpilogue();
    BlockOp fetches[] = {fetch(0), fetch(1)};
    // The last first: each may feed the next.
    Blocks leftOver = getLeftOver();
    for (BlockOp other : llvm::reverse(leftOver))
      if (standsBefore(other, block))
        rule.computeInline(other);
    leftOver = getLeftOver();
    if (rule.hasFailed())
      return;
    compute();
    distributeEpilogue(epilogue);
    for (unsigned side : {0, 1})
      spreadFetch(fetches[side], side);
    // The largest tile needs about half the registers, and ptxas must not take
    // a few more. With guards or arithmetic in the fetches, that would spill.
    if (!byWarps && !rule.hasFailed() && bytes == 4 &&
        std::min(sides[0].getValue(), sides[1].getValue()) ==
            rule.defaults.side &&
        llvm::all_of(fetches, [](BlockOp copy) {
          Stage stage = Stage::of(copy);
          return stage.isFree() &&
                 llvm::all_of(stage.reads, [&](const Access &read) {
                   return stage.isDirect(read);
                 });
        }))
      rule.annotate(reduceLoops.back(), kResidentKey,
                    rule.draw("resident_blocks", 2, {1}));
    rule.bindBlocks(blocks);
    for (BlockOp other : leftOver)
      if (!rule.hasFailed())
        scheduleGpuRows(rule, Stage::of(other));
  }

private:
  ForOp getLoop(unsigned position) {
    return ForOp::getOwner(block.getIterators()[position].binding.asVariable());
  }

  void chooseSizes() {
    Stage stage = Stage::of(block);
    auto estimate = [&](unsigned position) {
      return rule.estimate(stage,
                           Value(block.getBody()->getArgument(position)));
    };
    int64_t least = byWarps ? kWarpsAlong * kMmaK : kThreadsAlong;
    int64_t most = std::max(bytes, getStorageBytes(sum).value_or(1)) > 4
                       ? rule.defaults.side / 2
                       : rule.defaults.side;
    std::array<int64_t, 2> extents = {estimate(product.outer[0]),
                                      estimate(product.outer[1])},
                           wanted;
    for (unsigned side : {0, 1})
      wanted[side] = std::clamp<int64_t>(
          static_cast<int64_t>(llvm::PowerOf2Ceil(extents[side])), least, most);
    // Smaller tiles, while some multiprocessor would have none.
    int64_t batches = std::max<int64_t>(
        rule.estimate(stage, stage.getAxes(/*isReduce=*/false)) / extents[0] /
            extents[1],
        1);
    while (batches * llvm::divideCeilSigned(extents[0], wanted[0]) *
                   llvm::divideCeilSigned(extents[1], wanted[1]) <
               rule.gpu.multiprocessors &&
           std::max(wanted[0], wanted[1]) > 2 * least)
      wanted[wanted[0] >= wanted[1] ? 0 : 1] /= 2;
    for (unsigned side : {0, 1})
      sides[side] = rule.drawPower("tile_side", wanted[side], least, most);

    int64_t wide =
        byWarps ? kBankRowBytes / bytes : std::max(kMmaK, kSectorBytes / bytes);
    depth = rule.drawPower("terms", std::min(wide, estimate(product.k)),
                           byWarps ? kMmaK : kSquare, wide);
  }

  void tile() {
    SmallVector<int64_t> multiples(block.getIterators().size(), 1);
    for (unsigned side : {0, 1})
      multiples[product.outer[side]] = sides[side].getValue();
    multiples[product.k] = depth.getValue();
    rule.pad(block, multiples);
    if (rule.hasFailed())
      return;
    for (auto [position, iterator] : llvm::enumerate(block.getIterators()))
      if (multiples[position] == 1)
        (iterator.isReduce ? reduceLoops : blocks).push_back(getLoop(position));
    ForOp loops[] = {getLoop(product.outer[0]), getLoop(product.outer[1]),
                     getLoop(product.k)};
    Loops rows = rule.split(loops[0], sides[0]);
    Loops columns = rule.split(loops[1], sides[1]);
    Loops steps = rule.split(loops[2], depth);
    blocks.append({rows[0], columns[0]});
    reduceLoops.push_back(steps[0]);
    inner = {rows[1], columns[1], steps[1]};
    rule.arrange(
        block, nullptr,
        llvm::to_vector(llvm::concat<ForOp>(blocks, reduceLoops, inner)));
  }

  /// The blocks of this rule that stand outside its nest.
  Blocks getLeftOver() const {
    Blocks found =
        getChildBlocks(block->getParentOfType<FunctionOpInterface>());
    llvm::erase_if(found, [&](BlockOp each) {
      return llvm::is_contained(foreign, each) ||
             blocks.back()->isAncestor(each);
    });
    return found;
  }

  /// Returns the block that takes the finished sums of a tile.
  BlockOp placeEpilogue() {
    Blocks followers = getLeftOver();
    llvm::erase_if(followers,
                   [&](BlockOp each) { return standsBefore(each, block); });
    // Copies that remove padding, or change the layout back, join the next.
    while (followers.size() > 1) {
      if (Stage::of(followers[0]).isFree() && rule.computeInline(followers[0]))
        followers.erase(followers.begin());
      else if (rule.reverseComputeInline(followers[1]))
        followers.erase(followers.begin() + 1);
      else
        break;
    }
    if (!followers.empty() &&
        Stage::of(followers[0]).getAxes(/*isReduce=*/true).empty() &&
        rule.reverseComputeAt(followers[0], blocks.back()))
      return followers[0];
    BlockOp copy = rule.cacheWrite(
        block, getBuffers(block, /*isWrite=*/true)[0], blocks.back());
    if (!copy)
      rule.giveUp(refuse(block) << "cannot keep its sums in registers");
    return copy;
  }

  /// Returns the block that copies a tile of an operand to shared memory.
  BlockOp fetch(unsigned side) {
    Access read = product.getOperand(side);
    BlockOp copy =
        rule.cacheRead(block, read.buffer, reduceLoops.back(), Scope::Shared);
    if (!copy)
      return rule.giveUp(refuse(block)
                         << "cannot stage " << getBufferName(read.buffer)
                         << " in shared memory"),
             nullptr;
    auto rank = static_cast<unsigned>(read.indices.size());
    if (isTransposed(side)) {
      SmallVector<unsigned> order = llvm::to_vector(llvm::seq(rank));
      std::swap(order.rbegin()[0], order.rbegin()[1]);
      rule.transformLayout(
          copy, AffineMap::getPermutationMap(order, block.getContext()));
    }
    // Rows that start in different banks, and are still aligned.
    int64_t lanes = Gpu::kAccessBytes / getElementBytes(read);
    if (byWarps || isTransposed(side))
      rule.align(copy, rank - 2, 2 * lanes, lanes);
    return copy;
  }

  /// Whether the tile has another layout than its operand. Neighbouring threads
  /// read neighbouring columns, so those must not be a row apart.
  bool isTransposed(unsigned side) const {
    return !byWarps && side == 1 && product.isKLast[1];
  }

  SmallVector<Threads> getThreads() const {
    if (byWarps)
      return {{kThreadY, kWarpsAlong * kWarpsAlong},
              {kThreadX, Gpu::kWarpSize}};
    return {{kThreadX, kThreadsAlong * kThreadsAlong}};
  }

  void spreadFetch(BlockOp copy, unsigned side) {
    if (rule.hasFailed())
      return;
    Loops loops = rule.view(copy, reduceLoops.back()).loops;
    int64_t size = getElementBytes(product.getOperand(side)), lanes = 1,
            threads = 1;
    for (const Threads &each : getThreads())
      threads *= each.count.getValue();
    if (isTransposed(side)) {
      // A warp takes a sector from each of a few rows.
      Loops parts =
          rule.split(loops.pop_back_val(),
                     Number(std::min(std::max(kSectorBytes / size, kSquare),
                                     depth.getValue())));
      loops.insert(loops.end() - 1, parts[0]);
      loops.push_back(parts[1]);
      rule.arrange(copy, reduceLoops.back(), loops);
    } else {
      lanes = std::clamp(
          sides[side].getValue() * depth.getValue() / threads, int64_t(1),
          std::min(Gpu::kAccessBytes / size, product.isKLast[side]
                                                 ? depth.getValue()
                                                 : sides[side].getValue()));
      lanes = std::gcd(lanes, product.runs[side]);
    }
    rule.spread(rule.fuseAll(loops), getThreads(), lanes);
  }

  /// Gives each thread its sums of the tile whose loops are `rows` and
  /// `columns`. `steps`, which may be null, runs through K.
  void shareAmongThreads(BlockOp owner, ForOp anchor, ForOp rows, ForOp columns,
                         ForOp steps) {
    // Runs of a wide access each, so that neighbours read neighbours.
    auto cut = [&](ForOp loop, unsigned side) {
      return rule.split(
          loop,
          {kThreadsAlong, std::min({sides[side].getValue() / kThreadsAlong,
                                    Gpu::kAccessBytes / bytes, int64_t(4)})});
    };
    Loops down = cut(rows, 0), across = cut(columns, 1);
    Loops order = {down[1], across[1], down[0], down[2], across[0], across[2]};
    if (steps)
      order.insert(order.begin() + 2, steps);
    rule.arrange(owner, anchor, order);
    finish(rule.fuse({down[1], across[1]}), ArrayRef(order).drop_front(2));
  }

  /// Binds `threads`, and leaves no loop inside, so that sums stay in
  /// registers.
  void finish(ForOp threads, ArrayRef<ForOp> rest) {
    for (ForOp loop : llvm::reverse(rest))
      if (loop != rest.back() || !rule.vectorize(loop))
        rule.unroll(loop);
    rule.bind(threads, kThreadX);
  }

  /// Returns the loops over a warp's rows and columns, under one over the
  /// warps.
  Loops shareAmongWarps(BlockOp owner, ForOp anchor, ForOp rows, ForOp columns,
                        ForOp steps) {
    Loops down = rule.splitInto(rows, kWarpsAlong);
    Loops across = rule.splitInto(columns, kWarpsAlong);
    Loops order = {down[0], across[0], down[1], across[1]};
    if (steps) {
      Loops parts = rule.split(steps, Number(kMmaK));
      order.insert(order.begin() + 2, parts[0]);
      order.push_back(parts[1]);
    }
    rule.arrange(owner, anchor, order);
    rule.bind(rule.fuse({down[0], across[0]}), kThreadY);
    return Loops(llvm::drop_begin(order, 2));
  }

  /// Gives each lane the sums that `mma.sync` leaves with it.
  void shareAmongLanes(BlockOp owner, ForOp rows, ForOp columns) {
    if (rule.hasFailed())
      return;
    auto warps = cast<ForOp>(rows->getParentOp());
    Loops down = rule.split(rows, Number(kSquare));
    Loops across = rule.split(columns, {kSquare / 2, 2});
    rule.arrange(owner, warps,
                 {down[1], across[1], down[0], across[0], across[2]});
    finish(rule.fuse({down[1], across[1]}), {down[0], across[0], across[2]});
  }

  void compute() {
    if (byWarps)
      inner = shareAmongWarps(block, reduceLoops.back(), inner[0], inner[1],
                              inner[2]);
    else
      shareAmongThreads(block, reduceLoops.back(), inner[0], inner[1],
                        inner[2]);
    if (!rule.decompose(block, reduceLoops.front()))
      return rule.giveUp(refuse(block) << "cannot start its sums apart");
    int64_t stageBytes = (sides[0].getValue() + sides[1].getValue()) *
                         (depth.getValue() * bytes + Gpu::kAccessBytes);
    int64_t most = std::max<int64_t>(rule.gpu.sharedBytes / stageBytes, 2);
    // Two blocks on a multiprocessor hide each other's barriers.
    int64_t stages = std::clamp<int64_t>(most / 2, 2, rule.defaults.stages);
    rule.annotate(
        reduceLoops.back(), kPipelineKey,
        rule.draw("stages", stages, {1, 2, std::min(stages + 1, most)}));
    if (!byWarps)
      return;
    rule.tensorize(inner[1],
                   llvm::formatv("mma_{0}x{1}x{2}_{3}_{4}_{5}{6}",
                                 sides[0].getValue() / kWarpsAlong,
                                 sides[1].getValue() / kWarpsAlong, kMmaK,
                                 element, sum, product.isKLast[0] ? 'n' : 't',
                                 product.isKLast[1] ? 't' : 'n')
                       .str());
    rule.unroll(inner[0]);
    BlockOp init = getChildBlocks(blocks.back()).front();
    Loops loops = getLoops(init);
    shareAmongLanes(init, loops.rbegin()[1], loops.back());
  }

  void distributeEpilogue(BlockOp epilogue) {
    if (rule.hasFailed())
      return;
    View view = rule.view(epilogue, blocks.back());
    Value sums = getBuffers(block, /*isWrite=*/true)[0];
    auto read = llvm::find_if(view.reads, [&](const Access &access) {
      return access.buffer == sums;
    });
    if (read == view.reads.end())
      return rule.giveUp(refuse(epilogue) << "does not read the sums");
    Loops tile;
    for (unsigned side : {0, 1}) {
      ForOp loop = view.getLoop(read->indices.rbegin()[1 - side].asVariable());
      if (!loop)
        return rule.giveUp(refuse(epilogue)
                           << "has no loop along a side of the tile of sums");
      // The output may be smaller than one tile.
      tile.push_back(getConstantExtent(loop) == sides[side].getValue()
                         ? loop
                         : rule.split(loop, sides[side])[1]);
    }
    if (!byWarps)
      return shareAmongThreads(epilogue, blocks.back(), tile[0], tile[1],
                               nullptr);
    tile = shareAmongWarps(epilogue, blocks.back(), tile[0], tile[1], nullptr);
    shareAmongLanes(epilogue, tile[0], tile[1]);
  }

  GpuRule &rule;
  /// Blocks that are not this rule's to schedule.
  ArrayRef<BlockOp> foreign;
  const MatrixProduct &product;
  BlockOp block;
  Type element, sum;
  /// Of the wider operand's elements.
  int64_t bytes;
  bool byWarps;

  /// Of a block's tile: the rows and the columns, and K.
  std::array<Number, 2> sides = {1, 1};
  Number depth = 1;
  Loops blocks, reduceLoops, inner;
};
} // namespace

bool tir::scheduleGpuContraction(GpuRule &rule, ArrayRef<Stage> stages) {
  const Stage *main = llvm::find_if(stages, std::mem_fn(&Stage::isReduction));
  if (rule.hasFailed() || main == stages.end() ||
      !MatrixProduct::suits(*main) || stages.end() - main > 2 ||
      (main != &stages.back() && stages.back().isReduction()))
    return false;
  bool isHalf = isa<Float16Type, BFloat16Type>(
      getElementTypeOrSelf(main->reads[0].buffer));
  rule.beginRule(rule.usesTensorCores && isHalf ? "tensor core"
                                                : "contraction");
  Location loc = main->block->getLoc();
  Blocks foreign = getChildBlocks(main->nest->getParentOp());
  for (const Stage &stage : stages)
    llvm::erase(foreign, stage.block);
  if (std::optional<MatrixProduct> product = MatrixProduct::rewrite(
          rule, main->block,
          main == &stages.back() ? nullptr : stages.back().block))
    GpuContractionRule(rule, *product, foreign).run();
  else
    rule.giveUp(Refusal(loc)
                << "the block has no axes that make rows, columns and K");
  return true;
}
