//===- SetAside.cpp - A pipeline that sees only our own code --------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Conversion/Foreign/Foreign.h"
#include "Conversion/Foreign/SetAside.h"
#include "Conversion/Foreign/StandIn.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SETASIDEPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The names of the functions that the option `only-scheduled` describes.
static SmallVector<std::string> findScheduledFunctions(ModuleOp module) {
  SetVector<StringAttr> names;
  DenseMap<StringAttr, SmallVector<StringAttr>> callers;
  module.walk([&](func::FuncOp function) {
    if (function.isExternal() || isLeftAlone(function))
      return;
    bool hasWork = llvm::any_of(function.getArguments(), [](Value argument) {
      return getArgumentAttr(argument, kReadOnlyAttr);
    });
    function.walk([&](Operation *op) {
      hasWork |= isa<linalg::LinalgOp>(op) ||
                 isa_and_nonnull<TirDialect>(op->getDialect());
      if (auto call = dyn_cast<func::CallOp>(op))
        callers[call.getCalleeAttr().getAttr()].push_back(
            function.getSymNameAttr());
    });
    if (hasWork)
      names.insert(function.getSymNameAttr());
  });
  for (size_t next = 0; next < names.size(); ++next)
    names.insert_range(callers.lookup(names[next]));
  return llvm::map_to_vector(names, [](StringAttr name) { return name.str(); });
}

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
    SmallVector<std::string> chosen(functions.begin(), functions.end());
    if (onlyScheduled && chosen.empty()) {
      chosen = findScheduledFunctions(getOperation());
      if (chosen.empty())
        return;
    }
    if (failed(withOwnCodeOnly(getOperation(), chosen, run)))
      signalPassFailure();
  }
};
} // namespace
