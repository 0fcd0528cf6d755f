//===- ExpandComplex.cpp - Complex arithmetic on the two parts ------------===//

#include "tir/Conversion/Passes.h"

#include "Conversion/ToLinalg/Rewriting.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::tir {
#define GEN_PASS_DEF_EXPANDCOMPLEXPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static bool needsNoExpansion(Operation *op) {
  return !isa_and_nonnull<complex::ComplexDialect>(op->getDialect()) ||
         isa<complex::ConstantOp, complex::CreateOp, complex::ImOp,
             complex::ReOp>(op);
}

/// The vectorizer adds and multiplies with the parts where they are in memory.
static bool staysInterleaved(Operation *op) {
  if (!isa<complex::AddOp, complex::SubOp, complex::MulOp>(op) ||
      !isElementType(op->getResult(0).getType()))
    return false;
  auto loop = op->getParentOfType<ForOp>();
  while (loop && loop.getKind() != LoopKind::Vectorized)
    loop = loop->getParentOfType<ForOp>();
  return loop != nullptr;
}

/// Between a complex number and a scalar whose low half is the real part.
static void expandComplexBitcast(complex::BitcastOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto convert = [&](Value value, Type type) {
    return value.getType() == type ? value
                                   : arith::BitcastOp::create(b, type, value);
  };
  Value result = op.getOperand();
  auto from = dyn_cast<ComplexType>(result.getType());
  auto to = dyn_cast<ComplexType>(op.getType());
  Type part = (from ? from : to).getElementType();
  unsigned width = part.getIntOrFloatBitWidth();
  Type half = b.getIntegerType(width), whole = b.getIntegerType(2 * width);
  Value shift = arith::ConstantIntOp::create(b, whole, width);
  if (!from) {
    Value bits = convert(result, whole);
    Value low = convert(arith::TruncIOp::create(b, half, bits), part);
    Value high = arith::TruncIOp::create(
        b, half, arith::ShRUIOp::create(b, bits, shift));
    result = complex::CreateOp::create(b, to, low, convert(high, part));
  } else if (!to) {
    auto widen = [&](Value value) {
      return arith::ExtUIOp::create(b, whole, convert(value, half));
    };
    Value low = widen(complex::ReOp::create(b, result));
    Value high = arith::ShLIOp::create(
        b, widen(complex::ImOp::create(b, result)), shift);
    result = convert(arith::OrIOp::create(b, low, high), op.getType());
  }
  IRRewriter(op).replaceOp(op, result);
}

/// Upstream's formula, which cannot overflow, but with one comparison for its
/// `maximumf` and `minimumf`. Those take many instructions, for NaN's sake.
static void expandComplexAbs(complex::AbsOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = math::AbsFOp::create(b, complex::ReOp::create(b, op.getComplex()));
  Value y = math::AbsFOp::create(b, complex::ImOp::create(b, op.getComplex()));
  Value isWide = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, x, y);
  Value most = arith::SelectOp::create(b, isWide, x, y);
  Value ratio =
      arith::DivFOp::create(b, arith::SelectOp::create(b, isWide, y, x), most);
  Value one = arith::ConstantOp::create(b, b.getFloatAttr(op.getType(), 1));
  Value square = arith::MulFOp::create(b, ratio, ratio);
  Value length = arith::MulFOp::create(
      b, most, math::SqrtOp::create(b, arith::AddFOp::create(b, square, one)));
  // Both parts are 0 or both infinite, or one is NaN.
  Value isOdd =
      arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, ratio, ratio);
  IRRewriter(op).replaceOpWithNewOp<arith::SelectOp>(
      op, isOdd, arith::AddFOp::create(b, x, y), length);
}

/// Takes each part from where it was computed, if the op for that is in sight.
static void forwardParts(Operation *root) {
  for (Operation *op : findOpsOf("complex", root))
    if (isa<complex::ReOp, complex::ImOp>(op))
      if (auto pair = op->getOperand(0).getDefiningOp<complex::CreateOp>())
        IRRewriter(op).replaceOp(op, pair.getOperand(isa<complex::ImOp>(op)));
}

namespace {
struct ExpandComplex : tir::impl::ExpandComplexPassBase<ExpandComplex> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = findOpsOf("complex", getOperation());
    if (ops.empty())
      return markAllAnalysesPreserved();
    RewritePatternSet list(&getContext());
    populateComplexToStandardConversionPatterns(list);
    FrozenRewritePatternSet patterns(std::move(list));
    // What has no pattern is left, for a later pass to name.
    for (Operation *op : ops)
      if (auto bitcast = dyn_cast<complex::BitcastOp>(op))
        expandComplexBitcast(bitcast);
      else if (auto abs = dyn_cast<complex::AbsOp>(op))
        expandComplexAbs(abs);
      else if (!needsNoExpansion(op) && !staysInterleaved(op))
        (void)convertAlone(op, patterns, needsNoExpansion);
    forwardParts(getOperation());
  }
};
} // namespace
