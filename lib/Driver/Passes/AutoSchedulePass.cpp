//===- AutoSchedulePass.cpp - The default schedules, as a pass ------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "AutoSchedule/Report.h"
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
    ModuleOp module = getOperation();
    FailureOr<Cpu> cpu = Cpu::of(module);
    FailureOr<Gpu> gpu = Gpu::of(module);
    if (failed(cpu) || failed(gpu))
      return signalPassFailure();
    Machine machine =
        module->hasAttr(Gpu::kAttrName) ? Machine(*gpu) : Machine(*cpu);
    SmallVector<func::FuncOp> fused = getFusibleFunctions(module, onlyMarked);
    Schedule steps(module);
    if (failed(tuningDatabase.empty() ? useRules(steps, machine)
                                      : useResults(steps, machine)) ||
        failed(writeTrace(steps.getTrace(), trace, module, tuningDatabase)))
      return signalPassFailure();
    reportSlowLoops(module, *cpu, fused);
  }

  LogicalResult useRules(Schedule &steps, const Machine &machine) {
    AutoScheduleOptions options = {onlyMarked, std::nullopt};
    if (seed != 0)
      options.seed = seed;
    autoSchedule(steps, getOperation(), machine, options);
    return success();
  }

  LogicalResult useResults(Schedule &steps, const Machine &machine) {
    Builder builder(&getContext());
    if (seed != 0)
      return emitError(builder.getUnknownLoc(),
                       "seed and tuning-db exclude each other");
    llvm::Expected<Database> database = Database::read(tuningDatabase);
    if (!database)
      return emitError(builder.getUnknownLoc(), toString(database.takeError()));
    warnOfSkippedLines(*database, &getContext());
    unsigned used =
        scheduleByResults(steps, getOperation(), machine, onlyMarked, *database,
                          getSetting(machine, hardware, threads));
    getOperation()->setAttr(kTunedAttr, builder.getI64IntegerAttr(used));
    return success();
  }
};
} // namespace
