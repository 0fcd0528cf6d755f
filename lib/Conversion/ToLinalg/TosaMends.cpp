//===- TosaMends.cpp - Where upstream's conversion of TOSA is wrong -------===//

#include "Rewriting.h"
#include "Tosa.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tir;

/// Upstream would extend the sign of one that is not constant.
static void widenUnsignedZeroPoint(OpOperand &point) {
  if (matchPattern(point.get(), m_Constant()) ||
      getElementTypeOrSelf(point.get()).getIntOrFloatBitWidth() >= 32)
    return;
  Type wide = IntegerType::get(point.get().getContext(), 32);
  point.set(
      mapElements(point.getOwner(), point.get(), wide, [&](auto &b, Value x) {
        return arith::ExtUIOp::create(b, wide, x);
      }));
}

void tir::prepareTosa(Operation *op) {
  auto rescale = dyn_cast<tosa::RescaleOp>(op);
  if (!rescale)
    return;
  // It may round in any way between the two exact ones.
  if (rescale.getRoundingMode() == tosa::RoundingMode::INEXACT_ROUND)
    rescale.setRoundingMode(tosa::RoundingMode::SINGLE_ROUND);
  if (rescale.getInputUnsigned())
    widenUnsignedZeroPoint(rescale.getInputZpMutable());
  if (rescale.getOutputUnsigned())
    widenUnsignedZeroPoint(rescale.getOutputZpMutable());
}

/// Upstream starts a maximum from the least finite float, which is then the
/// wrong result for a row of minus infinity. A minimum likewise.
static void startFromInfinity(Operation *op) {
  auto start = dyn_cast<arith::ConstantOp>(op);
  auto number = start ? dyn_cast<FloatAttr>(start.getValue()) : nullptr;
  if (number && number.getValue().isLargest() &&
      APFloat::semanticsHasInf(number.getValue().getSemantics()))
    start.setValueAttr(FloatAttr::get(
        number.getType(), APFloat::getInf(number.getValue().getSemantics(),
                                          number.getValue().isNegative())));
}

/// A maximum that ignores NaN starts from one, and any number beats that.
static void startFromNaN(Operation *op) {
  IRRewriter b(op);
  if (APFloat start(0.0); matchPattern(op, m_ConstantFloat(&start)) &&
                          start.isLargest() && isa<arith::ConstantOp>(op)) {
    cast<arith::ConstantOp>(op).setValueAttr(b.getFloatAttr(
        op->getResult(0).getType(), APFloat::getNaN(start.getSemantics())));
  } else if (isa<arith::MaximumFOp>(op)) {
    b.replaceOpWithNewOp<arith::MaxNumFOp>(op, op->getOperands());
  } else if (auto beats = dyn_cast<arith::CmpFOp>(op);
             beats && beats.getPredicate() == arith::CmpFPredicate::OGT) {
    auto compare = [&](arith::CmpFPredicate relation, Value other) -> Value {
      return arith::CmpFOp::create(b, op->getLoc(), relation, beats.getLhs(),
                                   other);
    };
    Value isNumber = compare(arith::CmpFPredicate::ORD, beats.getLhs());
    b.replaceOpWithNewOp<arith::AndIOp>(
        op, isNumber, compare(arith::CmpFPredicate::UGT, beats.getRhs()));
  }
}

/// A resize with a negative offset starts left of the image. Upstream rounds
/// that position of an integer image toward 0, and so extrapolates.
static void roundPositionDown(Operation *op) {
  if (isa<arith::DivSIOp>(op))
    IRRewriter(op).replaceOpWithNewOp<arith::FloorDivSIOp>(op,
                                                           op->getOperands());
}

/// Only `arith` has vector forms, and is known to the analyses.
static void replaceIndexOp(Operation *op) {
  IRRewriter rewriter(op);
  auto replace = [&](StringRef name) {
    rewriter.replaceOp(
        op, rewriter.create(op->getLoc(), rewriter.getStringAttr(name),
                            op->getOperands(), op->getResultTypes()));
  };
  if (auto constant = dyn_cast<index::ConstantOp>(op))
    rewriter.replaceOpWithNewOp<arith::ConstantOp>(op, constant.getValueAttr());
  else if (isa<index::AddOp>(op))
    replace(arith::AddIOp::getOperationName());
  else if (isa<index::MulOp>(op))
    replace(arith::MulIOp::getOperationName());
  else if (isa<index::DivUOp>(op))
    replace(arith::DivUIOp::getOperationName());
  else if (isa<index::RemUOp>(op))
    replace(arith::RemUIOp::getOperationName());
}

void tir::mendConvertedTosa(OperationName name, DictionaryAttr attributes,
                            ArrayRef<Operation *> made) {
  StringRef own = name.stripDialect();
  auto mode = attributes.getAs<tosa::NanPropagationModeAttr>("nan_mode");
  bool ignoresNaN = mode && mode.getValue() == tosa::NanPropagationMode::IGNORE;
  void (*mend)(Operation *) = replaceIndexOp;
  if (own == "argmax" || own == "max_pool2d")
    mend = ignoresNaN ? startFromNaN : startFromInfinity;
  else if (own == "reduce_max" || own == "reduce_min")
    mend = startFromInfinity;
  else if (own == "resize")
    mend = roundPositionDown;
  for (Operation *op : made) {
    if (isa<linalg::LinalgOp>(op) && !isa<linalg::FillOp>(op))
      op->setAttr(kNameAttr, StringAttr::get(op->getContext(), own));
    op->walk(mend);
  }
}
