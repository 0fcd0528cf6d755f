//===- Scatter.cpp - The rule for maps whose places may repeat ------------===//

#include "Rule.h"

using namespace mlir;
using namespace mlir::tir;

bool tir::isScatter(const Stage &stage) {
  return !stage.isReduction() && stage.writes.size() == 1 &&
         !stage.spans(stage.writes.front());
}

/// Each task goes through all updates, and does one band of their columns.
static void shareColumns(Rule &rule, const View &map, ForOp columns) {
  int64_t lanes = rule.getLanes(map);
  Loops parts = rule.split(
      columns,
      {rule.drawNear("band", rule.defaults.scatterBand / lanes), lanes});
  Loops order = {parts[0]};
  order.append(map.loops.begin(), std::prev(map.loops.end()));
  order.append({parts[1], parts[2]});
  rule.arrange(map.block, nullptr, order);
  rule.vectorize(parts[2]);
  rule.parallelize(parts[0]);
}

void tir::scheduleScatter(Rule &rule, const Stage &stage) {
  rule.beginRule("scatter");
  bool hasThreads = rule.isWorthThreads(stage);
  View map = rule.view(stage.block, nullptr);
  const Access &write = map.writes.front();
  Value lane = map.getInnermostAxis(write);
  // Only an axis that is a whole subscript keeps threads apart.
  auto isBatch = [&](Value axis) {
    return axis != lane && llvm::is_contained(write.indices, IndexExpr(axis));
  };
  SmallVector<Value> axes = map.getOpenAxes(/*isReduce=*/false);
  size_t batch = llvm::find_if_not(axes, isBatch) - axes.begin();
  ForOp columns = map.getLoop(lane);
  if (hasThreads && batch == 0 && columns && columns == map.loops.back() &&
      write.indices.back() == IndexExpr(lane) &&
      map.getExtent(lane) >= 2 * rule.defaults.scatterBand)
    return shareColumns(rule, map, columns);
  Loops outer = scheduleMap(rule, stage.block, nullptr);
  // With no batch, the refusal tells the user why there is one thread.
  if (hasThreads)
    rule.parallelize(ArrayRef(outer).take_front(std::max<size_t>(batch, 1)));
}
