//===- SaturateCasts.cpp - One answer for each cast to an integer ---------===//

// Not `llvm.fptosi.sat`, which LLVM 22 computes lane by lane on x86.

#include "tir/Codegen/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SATURATECASTSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static Value createSplat(ImplicitLocOpBuilder &b, Type type, TypedAttr value) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    value = SplatElementsAttr::get(shaped, value);
  return arith::ConstantOp::create(b, value);
}

static void saturateCast(Operation *op) {
  using Relation = arith::CmpFPredicate;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value x = op->getOperand(0), result = op->getResult(0);
  auto element = cast<FloatType>(getElementTypeOrSelf(x));
  // A narrower float may not reach the ends of the integer's range.
  if (element.getWidth() < 32) {
    element = b.getF32Type();
    auto shaped = dyn_cast<ShapedType>(x.getType());
    x = arith::ExtFOp::create(b, shaped ? Type(shaped.clone(element)) : element,
                              x);
  }
  Type integer = getElementTypeOrSelf(result);
  unsigned width = integer.getIntOrFloatBitWidth();
  bool isSigned = isa<arith::FPToSIOp>(op);
  APSInt least = APSInt::getMinValue(width, !isSigned),
         most = APSInt::getMaxValue(width, !isSigned);
  auto number = [&](const APFloat &value) {
    return createSplat(b, x.getType(), b.getFloatAttr(element, value));
  };
  auto replaceIf = [&](Relation relation, Value bound, Value replacement) {
    x = arith::SelectOp::create(b, arith::CmpFOp::create(b, relation, x, bound),
                                replacement, x);
  };

  APFloat zero = APFloat::getZero(element.getFloatSemantics());
  APFloat low = zero, high = zero;
  low.convertFromAPInt(least, isSigned, APFloat::rmTowardZero);
  bool isExact = high.convertFromAPInt(most, isSigned, APFloat::rmTowardZero) ==
                 APFloat::opOK;
  replaceIf(Relation::UNO, x, number(zero));
  Value bottom = number(low), top = number(high);
  replaceIf(Relation::OLT, bottom, bottom);
  Value isOver = arith::CmpFOp::create(b, Relation::OGT, x, top);
  op->setOperand(0, arith::SelectOp::create(b, isOver, top, x));
  if (isExact)
    return;
  // The greatest integer is no float, and has more low bits than `top`. LLVM
  // would widen a select on the result, where that goes on to be an index.
  b.setInsertionPointAfter(op);
  APSInt reached = most;
  high.convertToInteger(reached, APFloat::rmTowardZero, &isExact);
  auto whole = [&](const APInt &value) {
    return createSplat(b, result.getType(), b.getIntegerAttr(integer, value));
  };
  auto capped = arith::OrIOp::create(
      b, result,
      arith::SelectOp::create(b, isOver, whole(most - reached),
                              whole(APInt::getZero(width))));
  result.replaceAllUsesExcept(capped, capped);
}

namespace {
struct SaturateCasts : tir::impl::SaturateCastsPassBase<SaturateCasts> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (isa<arith::FPToSIOp, arith::FPToUIOp>(op))
        saturateCast(op);
    });
  }
};
} // namespace
