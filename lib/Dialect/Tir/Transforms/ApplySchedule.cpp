//===- ApplySchedule.cpp - Running transform scripts ----------------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Lowering.h"
#include "Support/Files.h"
#include "Support/Source.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Schedule/Schedule.h"

#include "mlir/Dialect/Transform/IR/TransformDialect.h"

namespace mlir::tir {
#define GEN_PASS_DEF_APPLYSCHEDULEPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

LogicalResult tir::writeTrace(const Trace &trace, const std::string &path,
                              MLIRContext *context) {
  if (path.empty())
    return success();
  auto print = [&](raw_ostream &stream) {
    printAsScript(trace, context, stream);
  };
  if (llvm::Error error = writeFiles(OutputFile{path, print}))
    return emitError(UnknownLoc::get(context), toString(std::move(error)));
  return success();
}

namespace {
struct ApplySchedule : tir::impl::ApplySchedulePassBase<ApplySchedule> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    // Loading it loads most of upstream's dialects, which takes a while. A
    // script in the module itself has loaded it already.
    if (!schedule.empty() || !trace.empty())
      registry.insert<transform::TransformDialect>();
  }

  void runOnOperation() override {
    if (failed(apply(getOperation())))
      signalPassFailure();
  }

  LogicalResult apply(ModuleOp module) {
    Schedule steps(module);
    if (OwningOpRef<ModuleOp> own = extractScript(module))
      if (failed(applyScript(*own, module, steps)))
        return failure();
    if (!schedule.empty()) {
      llvm::SourceMgr sources;
      OwningOpRef<ModuleOp> script =
          loadModule(schedule, sources, &getContext());
      if (!script || failed(applyScript(*script, module, steps)))
        return failure();
    }
    return writeTrace(steps.getTrace(), trace, &getContext());
  }
};
} // namespace
