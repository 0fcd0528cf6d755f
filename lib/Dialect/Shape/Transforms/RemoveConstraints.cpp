//===- RemoveConstraints.cpp - Taking constraints for true ----------------===//

#include "tir/Dialect/Shape/Transforms/Passes.h"

#include "Constraints.h"
#include "Dialect/Tir/Utils/Remarks.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Shape/Transforms/Passes.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::tir {
#define GEN_PASS_DEF_REMOVESHAPECONSTRAINTSPASS
#include "tir/Dialect/Shape/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static void keepFact(Operation *constraint) {
  ImplicitLocOpBuilder builder(constraint->getLoc(), constraint);
  ValueRange operands = constraint->getOperands();
  Value condition;
  if (isa<shape::CstrEqOp>(constraint))
    condition =
        shape::ShapeEqOp::create(builder, builder.getI1Type(), operands);
  else if (isa<shape::CstrBroadcastableOp>(constraint))
    condition = shape::IsBroadcastableOp::create(builder, builder.getI1Type(),
                                                 operands);
  AssumeOp::create(builder, condition ? condition : operands.front());
}

static LogicalResult removeRequirement(shape::CstrRequireOp op,
                                       PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<shape::ConstWitnessOp>(op, true);
  return success();
}

void tir::populateAssumeShapeConstraintsPatterns(RewritePatternSet &patterns) {
  populateRemoveShapeConstraintsPatterns(patterns);
  patterns.add(removeRequirement);
}

namespace {
struct RemoveConstraints
    : tir::impl::RemoveShapeConstraintsPassBase<RemoveConstraints> {
  using Base::Base;

  void runOnOperation() override {
    if (!getContext().getLoadedDialect<shape::ShapeDialect>())
      return markAllAnalysesPreserved();
    FailureOr<SmallVector<Verdict, 0>> verdicts =
        judgeConstraints(getOperation(), /*mayRaise=*/false);
    if (failed(verdicts))
      return signalPassFailure();
    Reporter reporter(&getContext(), kShapeRemarks, remarks);
    for (const Verdict &verdict : *verdicts) {
      if (keepFacts)
        keepFact(verdict.op);
      if (reporter)
        reporter.passed("Assumed", verdict.op,
                        Refusal(verdict.op->getLoc())
                            << "constraint assumed, and removed");
    }
    RewritePatternSet patterns(&getContext());
    populateAssumeShapeConstraintsPatterns(patterns);
    // Unlike the greedy driver, this one runs no folders.
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
