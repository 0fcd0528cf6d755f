//===- AutoSchedulePass.cpp - The default schedules, as a pass ------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Lowering.h"
#include "tir/AutoSchedule/AutoSchedule.h"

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
    if (!trace.empty())
      registry.insert<transform::TransformDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Cpu> cpu = Cpu::of(module);
    FailureOr<Gpu> gpu = Gpu::of(module);
    if (failed(cpu) || failed(gpu))
      return signalPassFailure();
    AutoScheduleOptions options = {onlyMarked, std::nullopt};
    if (seed != 0)
      options.seed = seed;
    Schedule steps(module);
    if (module->hasAttr(Gpu::kAttrName))
      autoSchedule(steps, module, *gpu, options);
    else
      autoSchedule(steps, module, *cpu, options);
    if (failed(writeTrace(steps.getTrace(), trace, &getContext())))
      signalPassFailure();
  }
};
} // namespace
