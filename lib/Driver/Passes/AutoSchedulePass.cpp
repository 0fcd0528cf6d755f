//===- AutoSchedulePass.cpp - The default schedules, as a pass ------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "AutoSchedule/Report.h"
#include "Conversion/Foreign/Foreign.h"
#include "TraceFile.h"
#include "Tuning/Results.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"

namespace mlir::tir {
#define GEN_PASS_DEF_AUTOSCHEDULEPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
struct AutoSchedule : tir::impl::AutoSchedulePassBase<AutoSchedule> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    if (!trace.empty() || !tuningDatabase.empty())
      registry.insert<transform::TransformDialect>();
  }

  void runOnOperation() override {
    if (failed(schedule(getOperation(), /*isForGpu=*/false)))
      signalPassFailure();
  }

  LogicalResult schedule(ModuleOp module, bool isForGpu) {
    FailureOr<Cpu> cpu = Cpu::of(module);
    FailureOr<Gpu> gpu = Gpu::of(module);
    if (failed(cpu) || failed(gpu))
      return failure();
    isForGpu |= module->hasAttr(Gpu::kAttrName);
    for (ModuleOp inner : getNestedModules(module))
      if (failed(schedule(inner, isForGpu)))
        return failure();
    Machine machine = isForGpu ? Machine(*gpu) : Machine(*cpu);
    SmallVector<func::FuncOp> fused = getFusibleFunctions(module, onlyMarked);
    Schedule steps(module);
    if (failed(tuningDatabase.empty() ? useRules(module, steps, machine)
                                      : useResults(module, steps, machine)) ||
        (module == getOperation() &&
         failed(writeTrace(steps.getTrace(), trace, module, tuningDatabase))))
      return failure();
    reportSlowLoops(module, *cpu, fused);
    return success();
  }

  LogicalResult useRules(ModuleOp module, Schedule &steps,
                         const Machine &machine) {
    AutoScheduleOptions options = {onlyMarked, std::nullopt};
    if (seed != 0)
      options.seed = seed;
    autoSchedule(steps, module, machine, options);
    return success();
  }

  LogicalResult useResults(ModuleOp module, Schedule &steps,
                           const Machine &machine) {
    Builder builder(&getContext());
    if (seed != 0)
      return emitError(builder.getUnknownLoc(),
                       "seed and tuning-db exclude each other");
    llvm::Expected<Database> database = Database::read(tuningDatabase);
    if (!database)
      return emitError(builder.getUnknownLoc(), toString(database.takeError()));
    warnOfSkippedLines(*database, &getContext());
    unsigned used =
        scheduleByResults(steps, module, machine, onlyMarked, *database,
                          getSetting(machine, hardware, threads));
    module->setAttr(kTunedAttr, builder.getI64IntegerAttr(used));
    return success();
  }
};
} // namespace
