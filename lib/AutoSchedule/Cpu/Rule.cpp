//===- Rule.cpp - Vectors and threads of a CPU ----------------------------===//

#include "Rule.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Schedule/Fusion/FullTiles.h"

using namespace mlir;
using namespace mlir::tir;

int64_t Rule::getLanes(const Stage &stage) const {
  int64_t bytes = 1;
  BlockOp(stage.block).getBody()->walk([&](Operation *op) {
    for (Type type : op->getOperandTypes())
      if (type.isIntOrFloat() || isa<ComplexType>(type))
        bytes = std::max(bytes, getStorageBytes(type).value_or(1));
  });
  return std::max<int64_t>(defaults.vectorBytes / bytes, 1);
}

int64_t Rule::estimate(const View &view, Value axis) const {
  if (std::optional<int64_t> extent = view.getExtent(axis))
    return *extent;
  return getAssumedBound(view.findAxis(axis)->extent)
      .value_or(defaults.typicalSize);
}

bool Rule::isWorthThreads(ArrayRef<Stage> stages) {
  // A team within a team has one thread, which would pack for each share.
  if (isInParallelLoop)
    return false;
  double work = 0;
  for (const Stage &stage : stages) {
    double steps = static_cast<double>(stage.cost + stage.reads.size() + 1) /
                   static_cast<double>(getLanes(stage));
    // A register tile hardly loads or stores.
    if (stage.kind == Stage::Kind::Contraction)
      steps /= 8;
    for (const Stage::Axis &axis : stage.axes)
      steps *= static_cast<double>(axis.extent.asConstant().value_or(
          getAssumedBound(axis.extent).value_or(defaults.threadedWork)));
    work += steps;
  }
  // Within this factor of the bound, either answer may be the right one.
  constexpr double kDoubt = 8;
  work /= static_cast<double>(defaults.threadedWork);
  return work * kDoubt > 1 && work < kDoubt ? decide("threads", work >= 1)
                                            : work >= 1;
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
    prefer(schedule.parallel(schedule.getHandle(fused)),
           fused->getParentOfType<FunctionOpInterface>(), "runs on one thread");
}
