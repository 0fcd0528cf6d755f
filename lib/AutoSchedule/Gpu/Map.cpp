//===- Map.cpp - The GPU rule for maps and transposes ---------------------===//

#include "GpuRule.h"

#include "Dialect/Tir/Analysis/IndexValues.h"

using namespace mlir;
using namespace mlir::tir;

/// A read that runs along another axis than the output, and is worth
/// transposing in shared memory; or null.
static const Access *findTransposedRead(GpuRule &rule, const View &map,
                                        Value lane) {
  constexpr int64_t kLeastSide = 8;
  auto found = llvm::find_if(map.reads, [&](const Access &read) {
    Value across = map.getInnermostAxis(read);
    return across != lane && uses(read, lane) && map.getLoop(across) &&
           map.isDirect(read) && rule.estimate(map, across) >= kLeastSide &&
           llvm::count_if(llvm::concat<const Access>(map.reads, map.writes),
                          [&](const Access &other) {
                            return other.buffer == read.buffer;
                          }) == 1;
  });
  return found == map.reads.end() || map.hasBranch ||
                 rule.estimate(map, lane) < kLeastSide
             ? nullptr
             : &*found;
}

static void transposeOnGpu(GpuRule &rule, const View &map, const Access &read,
                           SmallVector<Value> axes) {
  Value lane = axes.pop_back_val(), across = map.getInnermostAxis(read);
  llvm::erase(axes, across);
  Number side = Gpu::kWarpSize;
  Threads threads = {kThreadX,
                     rule.drawPower("threads", rule.defaults.threads,
                                    Gpu::kWarpSize, Gpu::kMaxThreads)};
  Loops rows = rule.split(map.getLoop(across), side);
  Loops columns = rule.split(map.getLoop(lane), side);
  Loops outer = getLoopsOf(map, axes);
  outer.append({rows[0], columns[0]});
  Loops order = outer;
  order.append({rows[1], columns[1]});
  rule.arrange(map.block, nullptr, order);
  if (BlockOp copy =
          rule.cacheRead(map.block, read.buffer, columns[0], Scope::Shared)) {
    // With rows of an odd length, a column is in all the banks.
    rule.align(copy,
               llvm::find(read.indices, IndexExpr(across)) -
                   read.indices.begin() - 1,
               /*factor=*/2, /*offset=*/1);
    rule.spread(rule.fuseAll(rule.view(copy, columns[0]).loops), threads, 1);
  }
  rule.spread(rule.fuse({rows[1], columns[1]}), threads, 1);
  rule.bindBlocks(outer);
}

/// Whether each access of `map` is to one element, or to each in turn.
static bool isFlat(const View &map, ArrayRef<Value> axes) {
  return llvm::all_of(
      llvm::concat<const Access>(map.reads, map.writes),
      [&](const Access &access) {
        auto indices = access.indices;
        llvm::erase(indices, IndexExpr(0));
        return indices.empty() ||
               (llvm::equal(indices, llvm::to_vector_of<IndexExpr>(axes)) &&
                getShape(access.buffer).back() ==
                    map.findAxis(axes.back())->extent);
      });
}

void tir::scheduleGpuMap(GpuRule &rule, BlockOp block) {
  rule.beginRule("map");
  View map = rule.view(block, nullptr);
  SmallVector<Value> axes = getOutputOrder(map), ordered;
  // Along the indices of a scatter, which may repeat, a thread goes in order.
  while (!axes.empty() && !uses(map.writes.front(), axes.back()))
    ordered.insert(ordered.begin(), axes.pop_back_val());
  if (axes.empty() || rule.hasFailed())
    return;
  Value lane = axes.back();
  if (const Access *read = findTransposedRead(rule, map, lane);
      read && ordered.empty())
    return transposeOnGpu(rule, map, *read, axes);

  int64_t lanes =
      map.hasBranch || !ordered.empty() ? 1 : chooseLanes(map, lane);
  std::optional<int64_t> length = map.getExtent(lane);
  if (length && !isFlat(map, axes))
    lanes = std::gcd(lanes, *length);
  // Several loads in flight hide their latency, if there are threads to spare.
  constexpr int64_t kLoadsInFlight = 4;
  int64_t points = rule.estimate(map, axes);
  int64_t rounds = points >= kLoadsInFlight * rule.defaults.busyThreads *
                                 rule.gpu.multiprocessors
                       ? std::max<int64_t>(kLoadsInFlight / lanes, 1)
                       : 1;
  Threads threads = {
      kThreadX, rule.drawPower("threads",
                               std::min(length ? rule.defaults.threads
                                               : rule.defaults.rowThreads,
                                        llvm::divideCeilSigned(points, lanes)),
                               Gpu::kWarpSize, Gpu::kMaxThreads)};

  // A thread would have to divide by each dynamic extent that is fused in.
  Loops outer = getLoopsOf(map, axes);
  Loops order = outer;
  order.append(getLoopsOf(map, ordered));
  rule.arrange(block, nullptr, order);
  size_t first = axes.size() - 1;
  while (first > 0 && map.getExtent(axes[first]))
    --first;
  ForOp run = rule.fuse(ArrayRef(outer).drop_front(first));
  outer.truncate(first);
  Loops parts =
      rule.split(run, {rule.drawPower("rounds", rounds, 1, 2 * kLoadsInFlight),
                       threads.count, lanes});
  outer.push_back(parts[0]);
  if (rule.hasFailed())
    return;
  if (lanes > 1 && !rule.vectorize(parts[3]))
    rule.unroll(parts[3]);
  if (getConstantExtent(parts[1]) > 1)
    rule.unroll(parts[1]);
  rule.bind(parts[2], kThreadX);
  rule.bindBlocks(outer);
}
