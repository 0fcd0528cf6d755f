//===- Rule.cpp - What the rules are written with -------------------------===//

#include "Rule.h"

#include "tir/Dialect/Tir/Analysis/IndexValues.h"

using namespace mlir;
using namespace mlir::tir;

static std::optional<int64_t> getConstantExtent(ForOp loop) {
  return resolve(loop.getExtent()).asConstant();
}

ForOp View::getLoop(Value axis) const {
  for (const Open &entry : open)
    if (entry.axis == axis)
      return entry.loop;
  return nullptr;
}

std::optional<int64_t> View::getExtent(Value axis) const {
  for (const Open &entry : open)
    if (entry.axis == axis)
      return entry.extent;
  return 1;
}

SmallVector<Value> View::getOpenAxes(bool isReduce) const {
  SmallVector<Value> found;
  for (const Open &entry : open)
    if (findAxis(entry.axis)->isReduce == isReduce)
      found.push_back(entry.axis);
  return found;
}

template <typename T>
bool Rule::require(Outcome<T> &outcome) {
  failed |= outcome.isRefused();
  return !failed;
}

LoopHandles Rule::getHandles(ArrayRef<ForOp> loops) {
  return llvm::map_to_vector(
      loops, [&](ForOp loop) { return schedule.getHandle(loop); });
}

BlockOp Rule::open(Outcome<BlockHandle> outcome) {
  return outcome.isRefused() ? nullptr : *schedule.get(*outcome);
}

View Rule::view(BlockOp block, ForOp anchor) {
  // By this step, the trace names the loops as a reader would.
  (void)schedule.getLoops(schedule.getHandle(block));
  View result = {Stage::of(block), anchor, {}, {}};
  for (ForOp loop : getLoops(block))
    if (result.nest->isAncestor(loop) && !(anchor && loop->isAncestor(anchor)))
      result.loops.push_back(loop);
  // An axis with several loops is known by its innermost.
  for (ForOp loop : llvm::reverse(result.loops))
    for (const Stage::Axis &axis : result.axes)
      if (getConstantExtent(loop) != 1 && !result.getLoop(axis.variable) &&
          resolve(IndexExpr(axis.variable)).uses(loop.getInductionVar())) {
        result.open.insert(result.open.begin(),
                           {axis.variable, loop, getConstantExtent(loop)});
        break;
      }
  return result;
}

int64_t Rule::getLanes(const Stage &stage) const {
  int64_t bytes = 1;
  BlockOp(stage.block).getBody()->walk([&](Operation *op) {
    for (Type type : op->getOperandTypes())
      if (type.isIntOrFloat())
        bytes = std::max(bytes, getStorageBytes(type).value_or(1));
  });
  return std::max<int64_t>(defaults.vectorBytes / bytes, 1);
}

Number Rule::draw(int64_t preferred, ArrayRef<int64_t> others) {
  SmallVector<int64_t> candidates(others);
  candidates.push_back(preferred);
  llvm::sort(candidates);
  candidates.erase(llvm::unique(candidates), candidates.end());
  std::optional<int64_t> decision;
  if (!isRandom)
    decision = llvm::find(candidates, preferred) - candidates.begin();
  SmallVector<double> weights(candidates.size(), 1);
  return *schedule.sampleCategorical(candidates, weights, decision);
}

Number Rule::drawNear(int64_t count, int64_t unit) {
  return draw(count * unit, {(count + 1) / 2 * unit, count * 2 * unit});
}

Loops Rule::split(ForOp loop, ArrayRef<Number> factors) {
  SmallVector<std::optional<Number>> all = {std::nullopt};
  llvm::append_range(all, factors);
  return splitBy(loop, all);
}

Loops Rule::splitInto(ForOp loop, const Number &parts) {
  return splitBy(loop, {parts, std::nullopt});
}

Loops Rule::splitBy(ForOp loop, ArrayRef<std::optional<Number>> factors) {
  if (!failed)
    if (auto parts = schedule.split(schedule.getHandle(loop), factors);
        require(parts))
      return llvm::map_to_vector(
          *parts, [&](const LoopHandle &part) { return *schedule.get(part); });
  return Loops(factors.size(), loop);
}

void Rule::arrange(BlockOp block, ForOp anchor, ArrayRef<ForOp> order) {
  if (failed)
    return;
  Operation *nest = Stage::of(block).nest;
  Loops present, wanted;
  for (ForOp loop : getLoops(block))
    if (nest->isAncestor(loop) && !(anchor && loop->isAncestor(anchor)))
      present.push_back(loop);
  llvm::copy_if(present, std::back_inserter(wanted),
                [&](ForOp loop) { return !llvm::is_contained(order, loop); });
  llvm::append_range(wanted, order);
  if (wanted == present)
    return;
  Outcome<> outcome = schedule.reorder(getHandles(wanted));
  require(outcome);
}

ForOp Rule::fuse(ArrayRef<ForOp> loops) {
  if (failed || loops.size() == 1)
    return loops.front();
  // With the loops of one iteration that stand between them.
  Loops nest = {loops.back()};
  while (nest.front() && nest.front() != loops.front())
    nest.insert(nest.begin(), dyn_cast<ForOp>(nest.front()->getParentOp()));
  failed = !nest.front();
  if (!failed)
    if (auto fused = schedule.fuse(getHandles(nest)); require(fused))
      return *schedule.get(*fused);
  return loops.front();
}

static std::optional<uint64_t> findBuffer(BlockOp block, Value buffer,
                                          bool isWrite) {
  SmallVector<Value> buffers = getBuffers(block, isWrite);
  const Value *found = llvm::find(buffers, buffer);
  if (found == buffers.end())
    return std::nullopt;
  return found - buffers.begin();
}

BlockOp Rule::cacheRead(BlockOp block, Value buffer, ForOp at) {
  std::optional<uint64_t> index = findBuffer(block, buffer, /*isWrite=*/false);
  if (failed || !index)
    return nullptr;
  BlockHandle handle = schedule.getHandle(block);
  return open(schedule.cacheRead(handle, *index, Scope::Local,
                                 at ? std::optional(schedule.getHandle(at))
                                    : std::nullopt));
}

BlockOp Rule::cacheWrite(BlockOp block, Value buffer, ForOp at) {
  std::optional<uint64_t> index = findBuffer(block, buffer, /*isWrite=*/true);
  if (failed || !index)
    return nullptr;
  BlockHandle handle = schedule.getHandle(block);
  return open(schedule.cacheWrite(handle, *index, Scope::Local,
                                  at ? std::optional(schedule.getHandle(at))
                                     : std::nullopt));
}

void Rule::transformLayout(BlockOp block, AffineMap map) {
  if (failed || map.isIdentity())
    return;
  Outcome<> outcome = schedule.transformLayout(schedule.getHandle(block), 0,
                                               /*isWrite=*/true, map);
  require(outcome);
}

BlockOp Rule::rfactor(ForOp loop, int64_t axis) {
  return failed ? nullptr
                : open(schedule.rfactor(schedule.getHandle(loop), axis));
}

bool Rule::decompose(BlockOp block, ForOp loop) {
  if (failed || !block.getInit())
    return false;
  BlockHandle handle = schedule.getHandle(block);
  return !schedule.decomposeReduction(handle, schedule.getHandle(loop))
              .isRefused();
}

bool Rule::computeAt(BlockOp block, ForOp loop) {
  BlockHandle handle = schedule.getHandle(block);
  return !failed &&
         !schedule.computeAt(handle, schedule.getHandle(loop)).isRefused();
}

bool Rule::reverseComputeAt(BlockOp block, ForOp loop) {
  BlockHandle handle = schedule.getHandle(block);
  return !failed && !schedule.reverseComputeAt(handle, schedule.getHandle(loop))
                         .isRefused();
}

bool Rule::computeInline(BlockOp block) {
  return !failed &&
         !schedule.computeInline(schedule.getHandle(block)).isRefused();
}

bool Rule::vectorize(ForOp loop) {
  return !failed && !schedule.vectorize(schedule.getHandle(loop)).isRefused();
}

bool Rule::unroll(ForOp loop) {
  return !failed && !schedule.unroll(schedule.getHandle(loop)).isRefused();
}

bool Rule::deservesThreads(ArrayRef<Stage> stages) const {
  double work = 0;
  for (const Stage &stage : stages) {
    double steps = static_cast<double>(stage.cost + stage.reads.size() + 1) /
                   static_cast<double>(getLanes(stage));
    // A register tile hardly loads or stores.
    if (stage.kind == Stage::Kind::Contraction)
      steps /= 8;
    for (const Stage::Axis &axis : stage.axes)
      steps *= static_cast<double>(
          axis.extent.asConstant().value_or(defaults.threadedWork));
    work += steps;
  }
  return work >= static_cast<double>(defaults.threadedWork);
}

void Rule::parallelize(ArrayRef<ForOp> loops) {
  // With this many tasks for each core, an odd one hardly shows.
  constexpr int64_t kTasksPerCore = 8;
  Loops shared;
  std::optional<int64_t> tasks = 1;
  for (ForOp loop : loops) {
    std::optional<int64_t> extent = getConstantExtent(loop);
    if (extent == 1)
      continue;
    if (tasks > 1 && (*tasks % defaults.cores == 0 ||
                      *tasks >= kTasksPerCore * defaults.cores))
      break;
    shared.push_back(loop);
    tasks = tasks && extent ? std::optional(*tasks * *extent) : std::nullopt;
  }
  if (shared.empty())
    return;
  ForOp fused = fuse(shared);
  if (!failed)
    (void)schedule.parallel(schedule.getHandle(fused));
}
