//===- Rows.cpp - The rule for softmax, norms and attention ---------------===//

#include "Rule.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Operands.h"

using namespace mlir;
using namespace mlir::tir;

/// Whether the rows of `stage` all read one vector, as in a matrix-vector
/// product.
static bool sharesVector(const Stage &stage) {
  return reducesRows(stage) && llvm::any_of(stage.reads, [&](auto &read) {
           const Stage::Axis *axis =
               stage.findAxis(stage.getInnermostAxis(read));
           return axis && axis->isReduce && !stage.spans(read);
         });
}

Loops tir::scheduleLoops(Rule &rule, BlockOp block, ForOp anchor) {
  return Stage::of(block).isReduction() ? scheduleReduction(rule, block, anchor)
                                        : scheduleMap(rule, block, anchor);
}

void tir::scheduleFullReduction(Rule &rule, const Stage &stage) {
  rule.beginRule("full reduction");
  View total = rule.view(stage.block, nullptr);
  SmallVector<Value> reduceAxes = total.getOpenAxes(/*isReduce=*/true);
  if (reduceAxes.empty())
    return;
  ForOp pieces = total.getLoop(reduceAxes.front());
  std::optional<int64_t> length = total.getExtent(reduceAxes.front());
  constexpr int64_t kManyChunks = 8;
  int64_t chunk = rule.defaults.chunk;
  // A second rfactor takes no guard that the first has left.
  if (reduceAxes.size() == 1)
    pieces = length && *length > chunk && *length % chunk == 0
                 ? rule.split(pieces, Number(chunk))[0]
                 : nullptr;
  if (!pieces && length.value_or(kManyChunks * chunk) >= kManyChunks * chunk)
    rule.miss("OneThread",
              refuse(stage.block)
                  << "runs on one thread: its length is not known to be a "
                  << "multiple of " << chunk);
  if (BlockOp partial = pieces && rule.isWorthThreads(stage)
                            ? rule.rfactor(pieces, /*axis=*/0)
                            : nullptr)
    return scheduleRows(rule, Stage::of(partial));
  for (BlockOp block : factorRows(rule, stage.block, rule.defaults.rowVectors))
    scheduleLoops(rule, block, nullptr);
}

/// What the shared `axis` of the last of `stages` is in the stage `wanted`; or
/// null.
static Value traceAxis(ArrayRef<Stage> stages, Value axis,
                       const Stage &wanted) {
  DenseMap<const Stage *, Value> axes = {{&stages.back(), axis}};
  for (const Stage &reader : llvm::reverse(stages))
    for (const Access &read : reader.reads)
      for (const Stage &writer : llvm::make_range(stages.begin(), &reader))
        if (const Access &write = writer.writes.front();
            write.buffer == read.buffer)
          for (auto [own, given] : llvm::zip_equal(write.indices, read.indices))
            if (given.asVariable() &&
                given.asVariable() == axes.lookup(&reader))
              axes[&writer] = own.asVariable();
  return axes.lookup(&wanted);
}

/// Whether the shared `axis` is the columns of the result of some contraction.
static bool isColumnAxis(ArrayRef<Stage> stages, Value axis) {
  return llvm::any_of(stages, [&](const Stage &stage) {
    return isContraction(stage) &&
           traceAxis(stages, axis, stage) ==
               stage.getInnermostAxis(stage.writes.front());
  });
}

/// How much of the shared axis `inner` goes through the stages together.
static Number drawTile(Rule &rule, ArrayRef<Stage> stages, const View &last,
                       Value inner) {
  const Defaults &defaults = rule.defaults;
  if (llvm::any_of(stages, isContraction)) {
    // A band of columns must be whole vectors.
    if (rule.estimate(last, inner) > defaults.bandRows &&
        isColumnAxis(stages, inner))
      return defaults.bandRows;
    // Bands of one size need only one copy of the code.
    int64_t rows = defaults.bandRows;
    for (int64_t extent = rule.estimate(last, inner); extent % rows != 0;)
      if (--rows < defaults.bandRows / 2)
        return rule.drawNear("band_rows", defaults.bandRows);
    return rule.drawNear("band_rows", rows);
  }
  if (llvm::any_of(stages, sharesVector))
    return rule.drawNear("shared_rows", defaults.sharedRows);
  if (llvm::any_of(stages, reducesRows)) {
    Knob rows = rule.choose("shared_rows", 1, {2, 4, 8});
    return rows.value == 1 ? Number(1) : rule.draw(rows);
  }
  if (inner != last.getInnermostAxis(last.writes.front()))
    return 1;
  int64_t lanes = rule.getLanes(last);
  bool hasOneSum = llvm::count_if(stages, std::mem_fn(&Stage::isReduction)) < 2;
  int64_t vectors = hasOneSum ? defaults.streamedBytes / defaults.vectorBytes
                              : defaults.rowVectors;
  if (last.getOpenAxes(/*isReduce=*/false).size() == 1)
    vectors =
        std::min(vectors, llvm::divideCeilSigned(rule.estimate(last, inner),
                                                 lanes * defaults.cores));
  return rule.drawNear("stretch", vectors, lanes);
}

/// The loop of `block`, inside `band`, that runs through the rows of the band.
static ForOp findRowLoop(BlockOp block, ForOp band) {
  Loops loops = getLoops(block);
  const ForOp *next = std::next(llvm::find(loops, band));
  for (const Iterator &iterator : block.getIterators())
    if (next != loops.end() && iterator.binding.uses(band.getInductionVar()) &&
        iterator.binding.uses(ForOp(*next).getInductionVar()))
      return *next;
  return nullptr;
}

/// Whether a step along the shared `axis` changes both operands of some
/// contraction, as one from head to head of attention does.
static bool isBatchAxis(ArrayRef<Stage> stages, Value axis) {
  return llvm::any_of(stages, [&](const Stage &stage) {
    Value own = isContraction(stage) ? traceAxis(stages, axis, stage) : nullptr;
    return own && llvm::all_of(stage.reads, [&](const Access &read) {
             return uses(read, own);
           });
  });
}

/// Whether some contraction would lose one side of its register tile, if it got
/// one step of the shared `axis` at a time.
static bool isOnlySide(ArrayRef<Stage> stages, Value axis) {
  return llvm::any_of(stages, [&](const Stage &stage) {
    Value own = isContraction(stage) ? traceAxis(stages, axis, stage) : nullptr;
    return own && llvm::any_of(stage.reads, [&](const Access &read) {
             return getOwnAxes(stage, read) == SmallVector<Value>{own};
           });
  });
}

/// Whether each plain reduction has its vectors along the shared `axis`, as the
/// statistics of a batch have.
static bool sumsAlongLanes(ArrayRef<Stage> stages, Value axis) {
  return llvm::all_of(stages, [&](const Stage &stage) {
    return !stage.isReduction() || isContraction(stage) ||
           (!reducesRows(stage) &&
            traceAxis(stages, axis, stage) ==
                stage.getInnermostAxis(stage.writes.front()));
  });
}

/// The axis among `shared` that is cut into bands or tiles.
static Value chooseInnerAxis(ArrayRef<Stage> stages, ArrayRef<Value> shared) {
  Value inner = stages.back().getInnermostAxis(stages.back().writes.front());
  inner = llvm::is_contained(shared, inner) ? inner : shared.back();
  if (isBatchAxis(stages, inner))
    for (Value axis : llvm::reverse(shared))
      if (!isBatchAxis(stages, axis))
        return axis;
  return inner;
}

void tir::scheduleRows(Rule &rule, ArrayRef<Stage> stages) {
  SmallVector<Value> shared = findSharedAxes(
      llvm::to_vector_of<const Stage *>(llvm::make_pointer_range(stages)));
  if (shared.empty()) {
    for (const Stage &stage : stages)
      scheduleAlone(rule, stage.block);
    return;
  }
  rule.beginRule("row");
  bool hasThreads = rule.isWorthThreads(stages);
  bool hasBands = llvm::any_of(stages, isContraction);
  View last = rule.view(stages.back().block, nullptr);
  Value inner = chooseInnerAxis(stages, shared);
  bool goesRowByRow = hasBands && !sumsAlongLanes(stages, inner);
  Number tile = drawTile(rule, stages, last, inner);
  std::optional<int64_t> extent = last.getExtent(inner);
  Loops outer;
  for (Value axis : shared)
    if (axis != inner && !isOnlySide(stages, axis))
      outer.push_back(last.getLoop(axis));
  ForOp rows = last.getLoop(inner);

  Blocks blocks;
  for (const Stage &stage : stages)
    blocks.append(!reducesRows(stage) || isContraction(stage)
                      ? Blocks{stage.block}
                      : factorRows(rule, stage.block,
                                   sharesVector(stage)
                                       ? rule.defaults.accumulators /
                                             rule.defaults.sharedRows
                                       : rule.defaults.rowVectors));

  // The outer loops of the last stage become those of the kernel.
  if (tile.getValue() == 1)
    outer.push_back(rows);
  else if (!extent || *extent > tile.getValue() || hasBands || outer.empty())
    outer.push_back(rule.split(rows, tile)[0]);
  Loops order = outer;
  for (ForOp loop : getLoops(blocks.back()))
    if (!llvm::is_contained(outer, loop) && resolve(loop.getExtent()) != 1)
      order.push_back(loop);
  rule.arrange(blocks.back(), nullptr, order);
  if (rule.hasFailed())
    return;

  // Between contractions, which take whole bands, the stages go row by row.
  // Sums across rows have their lanes along the band, and so take it whole.
  ForOp band = outer.back(), row = nullptr;
  DenseMap<Operation *, ForOp> anchors;
  for (BlockOp block : llvm::reverse(blocks)) {
    bool takesRows = goesRowByRow && !isContraction(Stage::of(block));
    if (takesRows && row && rule.tryComputeAt(block, row)) {
      anchors[block] = row;
    } else if (block == blocks.back() || rule.computeAt(block, band)) {
      row = takesRows ? findRowLoop(block, band) : nullptr;
      anchors[block] = row ? row : band;
    }
  }

  ForOp batch = outer.size() > 1 ? outer.rbegin()[1] : nullptr;
  for (BlockOp block : blocks) {
    ForOp anchor = anchors.lookup(block);
    if (!anchor &&
        (!reducesRows(Stage::of(block)) || isContraction(Stage::of(block))))
      scheduleAlone(rule, block);
    else if (!isContraction(Stage::of(block)) ||
             !scheduleContraction(rule, {block, {}, nullptr, band, batch}))
      scheduleLoops(rule, block, anchor);
  }
  if (!hasThreads)
    return;
  if (!hasBands)
    return rule.parallelize(outer);

  // What is packed for a batch stands between its loop and that of the bands.
  int64_t batches = 1;
  for (ForOp loop : ArrayRef(outer).drop_back())
    batches *= loop.getExtent().asConstant().value_or(rule.defaults.cores);
  bool isEven =
      batches % rule.defaults.cores == 0 || batches >= 4 * rule.defaults.cores;
  rule.parallelize(isEven && batch ? ArrayRef(outer).drop_back() : band);
}
