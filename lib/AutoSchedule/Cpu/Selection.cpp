//===- Selection.cpp - Which rule a kernel gets on a CPU ------------------===//

#include "Rule.h"

using namespace mlir;
using namespace mlir::tir;

/// Picks among the rules that are not for contractions.
static void scheduleWithoutPacking(Rule &rule, const Stage &stage) {
  BlockOp block = stage.block;
  if (reducesRows(stage) && !isContraction(stage))
    return stage.getAxes(/*isReduce=*/false).empty()
               ? scheduleFullReduction(rule, stage)
               : scheduleRows(rule, stage);
  if (isScatter(stage))
    return scheduleScatter(rule, stage);
  rule.beginRule(stage.isReduction() ? "reduction" : "map");
  bool hasThreads = rule.isWorthThreads(stage);
  Loops outer = scheduleLoops(rule, block, nullptr);
  if (hasThreads)
    rule.parallelize(outer);
}

void tir::scheduleAlone(Rule &rule, BlockOp block) {
  Stage stage = Stage::of(block);
  if (isContraction(stage) && scheduleContraction(rule, {block}))
    return;
  scheduleWithoutPacking(rule, stage);
}

void tir::scheduleEachWithoutPacking(Rule &rule, ArrayRef<Stage> stages) {
  if (llvm::none_of(stages, isContraction))
    return rule.decline();
  for (const Stage &stage : stages)
    scheduleWithoutPacking(rule, stage);
}

void tir::scheduleEachAlone(Rule &rule, ArrayRef<Stage> stages) {
  for (const Stage &stage : stages)
    scheduleAlone(rule, stage.block);
}

void tir::scheduleTogether(Rule &rule, ArrayRef<Stage> stages) {
  auto isReduction = std::mem_fn(&Stage::isReduction);
  const Stage *main = llvm::find_if(stages, isReduction);
  if (stages.size() == 1 || main == stages.end())
    return scheduleEachAlone(rule, stages);
  if (main->kind != Stage::Kind::Contraction ||
      llvm::count_if(stages, isReduction) > 1 || stages.end() - main > 2)
    return scheduleRows(rule, stages);

  ContractionSite site = {main->block};
  for (const Stage &map : llvm::make_range(stages.begin(), main))
    site.prologues.push_back(map.block);
  if (main != &stages.back())
    site.epilogue = stages.back().block;
  if (!scheduleContraction(rule, site))
    scheduleEachAlone(rule, stages);
}

void tir::onlyParallelize(Rule &rule, ArrayRef<Stage> stages) {
  rule.beginRule("fallback");
  for (const Stage &stage : stages)
    if (View view = rule.view(stage.block, nullptr);
        !view.loops.empty() && rule.isWorthThreads(stage))
      rule.parallelize(view.loops.front());
}
