//===- Verify.cpp - Checking what the IR claims ---------------------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/Intrinsic.h"

namespace mlir::tir {
#define GEN_PASS_DEF_VERIFYPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
struct Verify : tir::impl::VerifyPassBase<Verify> {
  void runOnOperation() override {
    Aliasing aliasing;
    Outcome<> outcome = checkBounds(getOperation());
    if (!outcome.isRefused())
      outcome = checkLoopKinds(aliasing, getOperation());
    if (!outcome.isRefused())
      outcome = testIntrinsics(getOperation());
    if (outcome.isRefused() && failed(outcome.getRefusal().emit()))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
