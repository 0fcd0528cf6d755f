//===- Reduction.cpp - The rules for sums of rows, columns and windows ----===//

#include "Rule.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Panels.h"

using namespace mlir;
using namespace mlir::tir;

/// Splits off `width` lanes from `loop`, each with a partial result.
static BlockOp factor(Rule &rule, ForOp loop, const Number &width) {
  return rule.rfactor(rule.split(loop, width)[1], /*axis=*/-1);
}

Blocks tir::factorRows(Rule &rule, BlockOp block, int64_t vectors) {
  View rows = rule.view(block, nullptr);
  int64_t lanes = rule.getLanes(rows);
  const Access &read = *getMainRead(rows);
  Value axis = rows.getInnermostAxis(read);
  SmallVector<Value> reduceAxes = rows.getOpenAxes(/*isReduce=*/true);
  if (reduceAxes.empty() || reduceAxes.back() != axis)
    return {block};

  // Short rows that follow each other are one long row.
  Loops run = {rows.getLoop(axis)};
  std::optional<int64_t> length = rows.getExtent(axis);
  SmallVector<IndexExpr> shape = getShape(read.buffer);
  size_t dim = shape.size() - 1;
  for (; length && *length < lanes * vectors * 2 && dim > 0; --dim) {
    Value outer = run.size() < reduceAxes.size()
                      ? reduceAxes[reduceAxes.size() - 1 - run.size()]
                      : nullptr;
    if (!outer || read.indices[dim - 1] != IndexExpr(outer) ||
        !rows.getExtent(outer) || shape[dim] != run.front().getExtent() ||
        rows.getLoop(outer) != run.front()->getParentOp())
      break;
    run.insert(run.begin(), rows.getLoop(outer));
    *length *= *rows.getExtent(outer);
  }
  if (length && *length < 2 * lanes)
    return {block};
  if (length && *length < 2 * lanes * vectors)
    vectors = 1;

  Number width = rule.drawNear("sum_width", vectors, lanes);
  BlockOp partial = factor(rule, rule.fuse(run), width);
  if (!partial)
    return {block};
  // To one vector, and to a short one: a sum across lanes takes a step for
  // each.
  Blocks blocks = {partial};
  int64_t left = width.getValue();
  for (int64_t narrower : {lanes, lanes / 4}) {
    View join = rule.view(block, nullptr);
    SmallVector<Value> groups = join.getOpenAxes(/*isReduce=*/true);
    if (left <= narrower || narrower < 4 || groups.size() != 1 ||
        join.writes.size() != 1)
      continue;
    if (BlockOp step = factor(rule, join.getLoop(groups[0]), narrower))
      blocks.push_back(step);
    left = narrower;
  }
  blocks.push_back(block);
  return blocks;
}

/// Copies the `f16` vector that the panels of `sum` are multiplied by. Lowering
/// keeps the copy in `f32`. To convert one element waits for an accumulator.
static void convertVector(Rule &rule, const View &sum, Value lane) {
  for (const Access &read : sum.reads)
    if (!uses(read, lane) && getElementTypeOrSelf(read.buffer).isF16())
      if (BlockOp copy = rule.cacheRead(sum.block, read.buffer, nullptr))
        scheduleMap(rule, copy, nullptr);
}

/// Sums a tile of the output in registers.
static Loops sumInRegisters(Rule &rule, const View &sum, Value lane,
                            Loops outer, const Loops &reduceLoops) {
  const Defaults &defaults = rule.defaults;
  int64_t lanes = rule.getLanes(sum);
  int64_t vectors = std::clamp<int64_t>(
      llvm::divideCeilSigned(rule.estimate(sum, lane), lanes), 1,
      outer.empty() && readsPanels(sum.reads, lane) ? defaults.accumulators
                                                    : defaults.rowVectors);
  Loops steps, tile;
  // Returns the part of `loop` that is in the tile.
  auto cut = [&](ForOp loop, int64_t count, int64_t unit) {
    std::optional<int64_t> extent = resolve(loop.getExtent()).asConstant();
    if (extent && *extent <= count * unit)
      return loop;
    Loops parts = rule.split(loop, rule.drawNear("tile_side", count, unit));
    steps.push_back(parts[0]);
    return parts[1];
  };
  int64_t rows =
      defaults.accumulators / vectors / static_cast<int64_t>(sum.writes.size());
  // Tails of unknown size in two directions are not worth their code.
  if (!outer.empty() && rows > 1 && outer.back().getExtent().asConstant())
    tile.push_back(cut(outer.pop_back_val(), rows, 1));
  tile.push_back(cut(sum.getLoop(lane), vectors, lanes));
  outer.append(steps);
  rule.arrange(sum.block, sum.anchor,
               llvm::to_vector_of<ForOp>(
                   llvm::concat<const ForOp>(outer, reduceLoops, tile)));
  if (!rule.vectorize(tile.back()))
    return outer;
  if (tile.size() > 1)
    rule.unroll(tile.front());

  // A temporary that is just this tile needs no other.
  ForOp accumulatorLoop = dyn_cast<ForOp>(reduceLoops.front()->getParentOp());
  for (const Access &write : sum.writes)
    if (!outer.empty() || !write.buffer.getDefiningOp<AllocBufferOp>()) {
      Blocks before =
          accumulatorLoop ? getChildBlocks(accumulatorLoop) : Blocks();
      if (!accumulatorLoop ||
          !rule.cacheWrite(sum.block, write.buffer, accumulatorLoop))
        continue;
      Blocks copies = getChildBlocks(accumulatorLoop);
      llvm::erase_if(copies, [&](BlockOp block) {
        return llvm::is_contained(before, block);
      });
      keepInRegisters(rule, copies, accumulatorLoop);
    }
  rule.decompose(sum.block, reduceLoops.front());
  return outer;
}

/// Adds a few rows at a time to a long stretch of the output.
static Loops sumInCache(Rule &rule, const View &sum, Value lane, Loops outer,
                        Loops reduceLoops) {
  const Defaults &defaults = rule.defaults;
  int64_t lanes = rule.getLanes(sum);
  int64_t steps = defaults.streamedBytes / defaults.vectorBytes / 2;
  if (outer.empty() && !sum.anchor)
    steps = std::min(steps, llvm::divideCeilSigned(rule.estimate(sum, lane),
                                                   2 * lanes * defaults.cores));
  Loops columns =
      rule.split(sum.getLoop(lane), {rule.drawNear("stretch", steps),
                                     rule.drawNear("sum_width", 2, lanes)});
  Loops rows = rule.split(reduceLoops.pop_back_val(),
                          rule.drawNear("shared_rows", defaults.sharedRows));
  outer.push_back(columns[0]);
  reduceLoops.push_back(rows[0]);
  Loops order = outer;
  order.append(reduceLoops);
  order.append({columns[1], rows[1], columns[2]});
  rule.arrange(sum.block, sum.anchor, order);
  if (rule.vectorize(columns[2]))
    rule.unroll(rows[1]);
  rule.decompose(sum.block, reduceLoops.front());
  return outer;
}

Loops tir::scheduleReduction(Rule &rule, BlockOp block, ForOp anchor) {
  View sum = rule.view(block, anchor);
  Value lane = sum.getInnermostAxis(sum.writes.front());
  if (reducesRows(sum) || !sum.getLoop(lane) || sum.findAxis(lane)->isReduce)
    lane = nullptr;
  // It has so much arithmetic that any lanes are better than none.
  if (!lane && isContraction(sum))
    for (Value axis : sum.getOpenAxes(/*isReduce=*/false))
      if (!lane || lane != sum.getInnermostAxis(sum.writes.front()))
        lane = axis;
  Loops outer, reduceLoops;
  for (Value axis : sum.getOpenAxes(/*isReduce=*/false))
    if (axis != lane)
      outer.push_back(sum.getLoop(axis));
  for (ForOp loop : sum.loops)
    if (!llvm::is_contained(outer, loop) && loop != sum.getLoop(lane) &&
        resolve(loop.getExtent()) != 1)
      reduceLoops.push_back(loop);
  if (reduceLoops.empty())
    return scheduleMap(rule, block, anchor);

  if (!lane) {
    rule.arrange(block, anchor,
                 llvm::to_vector(llvm::concat<ForOp>(outer, reduceLoops)));
    rule.decompose(block, reduceLoops.front());
    return outer;
  }
  const Defaults &defaults = rule.defaults;
  bool isWindow = sum.countPoints(sum.getAxes(/*isReduce=*/true))
                      .value_or(defaults.typicalSize) <= defaults.maxWindowK;
  bool isNarrow =
      rule.estimate(sum, lane) <= defaults.accumulators * rule.getLanes(sum);
  // As the weight of a layer that has one row does.
  bool hasPanels = readsPanels(sum.reads, lane);
  if (hasPanels)
    convertVector(rule, sum, lane);
  return isWindow || isNarrow || hasPanels || isContraction(sum)
             ? sumInRegisters(rule, sum, lane, outer, reduceLoops)
             : sumInCache(rule, sum, lane, outer, reduceLoops);
}
