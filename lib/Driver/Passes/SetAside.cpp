//===- SetAside.cpp - A pipeline that sees only our own code --------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Conversion/Foreign/SetAside.h"
#include "Conversion/Foreign/StandIn.h"
#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SETASIDEPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
struct SetAside : tir::impl::SetAsidePassBase<SetAside> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerStandInDialect(registry);
    for (const OpPassManager &each : pipeline)
      each.getDependentDialects(registry);
  }

  void runOnOperation() override {
    auto run = [&](ModuleOp module) {
      return success(llvm::all_of(pipeline, [&](OpPassManager &each) {
        return succeeded(runPipeline(each, module));
      }));
    };
    if (failed(withOwnCodeOnly(getOperation(), functions, run)))
      signalPassFailure();
  }
};
} // namespace
