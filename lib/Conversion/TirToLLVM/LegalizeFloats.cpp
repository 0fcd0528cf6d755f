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

/// Upstream's expansion ends in a select, which LLVM makes one of `bf16` and
/// then computes lane by lane.
static void expandRoundingToBFloat(arith::TruncFOp op) {
  if (!getElementTypeOrSelf(op.getIn()).isF32() ||
      !getElementTypeOrSelf(op).isBF16() || op.getRoundingmode())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto shaped = dyn_cast<ShapedType>(op.getType());
  auto like = [&](Type element) {
    return shaped ? Type(shaped.clone(element)) : element;
  };
  Type wide = like(b.getI32Type());
  auto number = [&](int32_t value) -> Value {
    TypedAttr scalar = b.getI32IntegerAttr(value);
    return arith::ConstantOp::create(
        b, shaped ? SplatElementsAttr::get(cast<ShapedType>(wide), scalar)
                  : scalar);
  };
  Value x = op.getIn(), half = number(16);
  Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
  Value bits = arith::BitcastOp::create(b, wide, x);
  bits = arith::SelectOp::create(b, isNan, number(0x7fc00000), bits);
  Value high = arith::ShRUIOp::create(b, bits, half);
  Value isOdd = arith::AndIOp::create(b, high, number(1));
  bits = arith::AddIOp::create(b, bits,
                               arith::AddIOp::create(b, isOdd, number(0x7fff)));
  bits = arith::TruncIOp::create(b, like(b.getI16Type()),
                                 arith::ShRUIOp::create(b, bits, half));
  op.replaceAllUsesWith(Value(arith::BitcastOp::create(b, op.getType(), bits)));
  op.erase();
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
    getOperation().walk(expandRoundingToBFloat);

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
