//===- AutoSchedule.cpp - Choosing a rule for each kernel -----------------===//

#include "tir/AutoSchedule/AutoSchedule.h"

#include "Gpu/GpuRule.h"
#include "Rule.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace mlir::tir;

static void scheduleEachAlone(Rule &rule, ArrayRef<Stage> stages) {
  for (const Stage &stage : stages)
    scheduleAlone(rule, stage.block);
}

static void scheduleTogether(Rule &rule, ArrayRef<Stage> stages) {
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

static void onlyShareOut(Rule &rule, ArrayRef<Stage> stages) {
  for (const Stage &stage : stages)
    if (View view = rule.view(stage.block, nullptr);
        !view.loops.empty() && rule.deservesThreads(stage))
      rule.parallelize(view.loops.front());
}

template <typename RuleTy>
using Attempt = void (*)(RuleTy &, ArrayRef<Stage>);

/// Each rule gets a copy of `kernel` in a module of its own. So one that fails
/// leaves no trace, and no step takes longer for the size of the real module.
template <typename RuleTy, typename Machine>
static void scheduleKernel(Schedule &whole, func::FuncOp kernel,
                           const Machine &machine,
                           ArrayRef<Attempt<RuleTy>> attempts,
                           std::optional<uint64_t> seed) {
  for (Attempt<RuleTy> apply : attempts) {
    OwningOpRef<ModuleOp> scratch = ModuleOp::create(kernel.getLoc());
    func::FuncOp copy = kernel.clone();
    scratch->push_back(copy);
    SmallVector<Stage, 0> stages;
    for (Operation &op : copy.getOps())
      if (std::optional<Stage> stage = Stage::ofNest(&op))
        stages.push_back(*stage);

    Schedule steps(*scratch);
    steps.seed(seed.value_or(0));
    RuleTy rule(steps, machine, seed.has_value());
    apply(rule, stages);
    if (!rule.hasFailed())
      return whole.adopt(steps, copy, kernel);
  }
}

template <typename RuleTy, typename Machine>
static void scheduleModule(Schedule &schedule, ModuleOp module,
                           const Machine &machine,
                           ArrayRef<Attempt<RuleTy>> attempts,
                           const AutoScheduleOptions &options) {
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (!function.isExternal() && !function->hasAttr(kKernelAttr) &&
        (!options.onlyMarked || function->hasAttr(kAutoScheduleAttr)))
      (void)schedule.fuseKernels(function.getName());

  Aliasing aliasing;
  SmallVector<func::FuncOp> kernels;
  for (auto function : module.getOps<func::FuncOp>())
    if (function->hasAttr(kKernelAttr) &&
        function->hasAttr(kAutoScheduleAttr) &&
        aliasing.hasDistinctArguments(function))
      kernels.push_back(function);
  for (auto [position, kernel] : llvm::enumerate(kernels))
    scheduleKernel<RuleTy>(
        schedule, kernel, machine, attempts,
        options.seed ? std::optional(*options.seed + position) : std::nullopt);
}

void tir::autoSchedule(Schedule &schedule, ModuleOp module, const Cpu &cpu,
                       const AutoScheduleOptions &options) {
  scheduleModule<Rule>(schedule, module, cpu,
                       {scheduleTogether, scheduleEachAlone, onlyShareOut},
                       options);
}

void tir::autoSchedule(Schedule &schedule, ModuleOp module, const Gpu &gpu,
                       const AutoScheduleOptions &options) {
  scheduleModule<GpuRule>(
      schedule, module, gpu,
      {scheduleWithTensorCores, scheduleOnGpu, giveEachPointAThread}, options);
}
