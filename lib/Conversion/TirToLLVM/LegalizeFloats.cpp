//===- LegalizeFloats.cpp - Float ops that upstream lowers badly ----------===//

#include "tir/Conversion/Passes.h"

#include "LegalizeFloats.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LEGALIZEFLOATSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Rounds twice, as NumPy's ml_dtypes and PyTorch do.
static void truncateThroughF32(arith::TruncFOp op) {
  if (!getElementTypeOrSelf(op.getIn()).isF64() ||
      !getElementTypeOrSelf(op).isBF16())
    return;
  OpBuilder builder(op);
  Type middle = builder.getF32Type();
  if (auto shaped = dyn_cast<ShapedType>(op.getType()))
    middle = shaped.clone(middle);
  op.getInMutable().set(
      arith::TruncFOp::create(builder, op.getLoc(), middle, op.getIn()));
}

static void expandClamp(math::ClampFOp op) {
  IRRewriter rewriter(op);
  Value below = arith::MinimumFOp::create(rewriter, op.getLoc(), op.getValue(),
                                          op.getMax());
  rewriter.replaceOpWithNewOp<arith::MaximumFOp>(op, below, op.getMin());
}

void tir::legalizeFloatOps(Operation *root) {
  root->walk(expandClamp);
  root->walk(truncateThroughF32);
  root->walk([](arith::TruncFOp op) { op.removeFastmathAttr(); });
}

namespace {
struct LegalizeFloats : tir::impl::LegalizeFloatsPassBase<LegalizeFloats> {
  void runOnOperation() override {
    legalizeFloatOps(getOperation());

    ConversionTarget target(getContext());
    target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
    target.addIllegalOp<math::ExpM1Op, math::Log1pOp>();
    RewritePatternSet patterns(&getContext());
    populateMathToLibmConversionPatterns(patterns);
    if (failed(applyPartialConversion(getOperation(), target,
                                      std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace
