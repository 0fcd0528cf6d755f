//===- ExpandMath.cpp - Math ops that need no approximation ---------------===//

#include "tir/Conversion/Passes.h"

#include "Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tir {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;

/// The result of `op`, which is `math.isnan` or one of its kin.
static Quantity classifyFloat(Operation *op, Quantity x) {
  if (isa<math::IsNaNOp>(op))
    return x.isNan();
  const llvm::fltSemantics &format =
      cast<FloatType>(x.getElementType()).getFloatSemantics();
  auto toQuantity = [&](const APFloat &number) {
    TypedAttr scalar = FloatAttr::get(x.getElementType(), number);
    auto vector = dyn_cast<VectorType>(x.getValue().getType());
    return x.create<arith::ConstantOp>(
        vector ? TypedAttr(SplatElementsAttr::get(vector, scalar)) : scalar);
  };
  Quantity size = x.abs(), largest = toQuantity(APFloat::getLargest(format));
  if (isa<math::IsInfOp>(op))
    return size > largest;
  Quantity isFinite = size <= largest;
  if (isa<math::IsFiniteOp>(op))
    return isFinite;
  return isFinite &
         (size >= toQuantity(APFloat::getSmallestNormalized(format)));
}

static void expandMathOp(Operation *op) {
  if (!isa<math::FPowIOp, math::IPowIOp, math::IsFiniteOp, math::IsInfOp,
           math::IsNaNOp, math::IsNormalOp, math::SincosOp>(op) ||
      isa<TensorType>(op->getOperand(0).getType()))
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Quantity x(b, op->getOperand(0));
  SmallVector<Value> results;
  // LLVM finds what these two have in common.
  if (isa<math::SincosOp>(op))
    results = {math::SinOp::create(b, x.getValue()),
               math::CosOp::create(b, x.getValue())};
  else if (isa<math::FPowIOp>(op))
    results = {fpowi(x, {b, op->getOperand(1)}).getValue()};
  else if (isa<math::IPowIOp>(op))
    results = {ipowi(x, {b, op->getOperand(1)}).getValue()};
  else
    results = {classifyFloat(op, x).getValue()};
  IRRewriter(op).replaceOp(op, results);
}

namespace {
struct ExpandMath : tir::impl::ExpandMathPassBase<ExpandMath> {
  void runOnOperation() override { getOperation().walk(expandMathOp); }
};
} // namespace
