//===- DropSchedules.cpp - Back to serial loops ---------------------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Driver/Scripts.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

namespace mlir::tir {
#define GEN_PASS_DEF_DROPSCHEDULESPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
struct DropSchedules : tir::impl::DropSchedulesPassBase<DropSchedules> {
  void runOnOperation() override {
    removeScriptFiles(getOperation());
    extractScript(getOperation());
    getOperation().walk([](ForOp loop) {
      loop.removeThreadAttr();
      loop.setKind(LoopKind::Serial);
    });
  }
};
} // namespace
