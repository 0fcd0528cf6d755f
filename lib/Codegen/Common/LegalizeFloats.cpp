//===- LegalizeFloats.cpp - Float ops that upstream lowers badly ----------===//

#include "tir/Codegen/Passes.h"

#include "LegalizeFloats.h"

#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LEGALIZEFLOATSPASS
#include "tir/Codegen/Passes.h.inc"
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

/// Upstream's expansion takes the second of two zeros, so that the sign of a
/// greatest zero would depend on the order of the terms. Here -0 is below 0.
static void expandExtreme(Operation *op) {
  using Relation = arith::CmpFPredicate;
  bool isMax = isa<arith::MaximumFOp, arith::MaxNumFOp>(op);
  if (!isMax && !isa<arith::MinimumFOp, arith::MinNumFOp>(op))
    return;
  for (unsigned side : {1, 0}) {
    APFloat constant(0.0);
    if (matchPattern(op->getOperand(side), m_ConstantFloat(&constant)) &&
        (!constant.isZero() || constant.isNegative() != isMax))
      return op->setOperands({op->getOperand(1 - side), op->getOperand(side)});
  }
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value x = op->getOperand(0), y = op->getOperand(1);
  Type type = x.getType();
  Type bits =
      b.getIntegerType(getElementTypeOrSelf(type).getIntOrFloatBitWidth());
  if (auto shaped = dyn_cast<ShapedType>(type))
    bits = shaped.clone(bits);
  // One instruction each. They differ only for two zeros, and for a NaN.
  auto pick = [&](Value lhs, Value rhs) -> Value {
    Value wins = arith::CmpFOp::create(b, isMax ? Relation::OGT : Relation::OLT,
                                       lhs, rhs);
    return arith::BitcastOp::create(b, bits,
                                    arith::SelectOp::create(b, wins, lhs, rhs));
  };
  Value first = pick(x, y), second = pick(y, x);
  Value both = isMax ? Value(arith::AndIOp::create(b, first, second))
                     : arith::OrIOp::create(b, first, second);
  if (isa<arith::MaximumFOp>(op)) {
    Value hasNan = arith::CmpFOp::create(b, Relation::UNO, x, y);
    both =
        arith::OrIOp::create(b, both, arith::ExtSIOp::create(b, bits, hasNan));
  }
  Value result = arith::BitcastOp::create(b, type, both);
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
    for (auto [tested, other] : {std::pair(x, y), std::pair(y, x)})
      result = arith::SelectOp::create(
          b, arith::CmpFOp::create(b, Relation::UNO, tested, tested), other,
          result);
  IRRewriter(op).replaceOp(op, result);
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
    getOperation().walk(expandExtreme);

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
