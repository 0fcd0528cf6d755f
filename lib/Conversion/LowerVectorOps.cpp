//===- LowerVectorOps.cpp - What upstream's vectorizer makes --------------===//

#include "tir/Conversion/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERVECTOROPSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::vector;

static void addUnmasking(RewritePatternSet &patterns) {
  populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
}

/// The vectorizer reads each factor of a product broadcast to all its loops.
static void addRaising(RewritePatternSet &patterns) {
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorReductionToContractPatterns(patterns);
}

static void addReductionLowering(RewritePatternSet &patterns) {
  populateVectorContractLoweringPatterns(patterns,
                                         VectorContractLowering::OuterProduct);
  populateVectorMultiReductionLoweringPatterns(
      patterns, VectorMultiReductionLowering::InnerParallel);
  populateVectorScanLoweringPatterns(patterns);
}

static void lowerVectorOps(func::FuncOp function) {
  auto isHigh = [](Operation *op) {
    return isa<ContractionOp, MaskOp, MultiDimReductionOp, ScanOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (!function.walk(isHigh).wasInterrupted())
    return;
  for (auto add : {addUnmasking, addRaising, addReductionLowering}) {
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) {
      if (isa_and_nonnull<VectorDialect>(op->getDialect()))
        ops.push_back(op);
    });
    RewritePatternSet patterns(function.getContext());
    add(patterns);
    (void)applyOpPatternsGreedily(
        ops, std::move(patterns),
        GreedyRewriteConfig().setStrictness(
            GreedyRewriteStrictness::ExistingAndNewOps));
  }
}

namespace {
struct LowerVectorOps : tir::impl::LowerVectorOpsPassBase<LowerVectorOps> {
  void runOnOperation() override {
    llvm::for_each(getOperation().getOps<func::FuncOp>(), lowerVectorOps);
  }
};
} // namespace
