//===- TosaRewrites.cpp - Where upstream's conversion will not do ---------===//

#include "Rewriting.h"
#include "Tosa.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Index/IR/IndexOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tir;

//===----------------------------------------------------------------------===//
// Ops that are converted here
//===----------------------------------------------------------------------===//

/// The elements of a quantized constant have only its storage type.
static void convertTosa(tosa::ConstOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto values = cast<TypedAttr>(op.getValues());
  auto type = cast<ShapedType>(getSignless(values.getType()));
  if (auto dense = dyn_cast<DenseElementsAttr>(values))
    values = dense.bitcast(type.getElementType());
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(values))
    values = DenseResourceElementsAttr::get(type, resource.getRawHandle());
  replaceWithCast(op, arith::ConstantOp::create(b, values));
}

/// Upstream's chain of `insert_slice` could not be fused.
static void convertTosa(tosa::ConcatOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  replaceWithCast(op,
                  tensor::ConcatOp::create(b, op.getAxis(), op.getInput1()));
}

/// Upstream's loops would take one row at a time, on one thread.
static void convertTosa(tosa::ScatterOp op) {
  auto locate = [&](ImplicitLocOpBuilder &b, ValueRange at) {
    Value row = tensor::ExtractOp::create(b, op.getIndices(), at.drop_back());
    return SmallVector<Value>{
        at[0], arith::IndexCastOp::create(b, b.getIndexType(), row), at[2]};
  };
  replaceWithCast(op,
                  createScatter(op, op.getInput(), op.getValuesIn(), locate));
}

static Value castUnsigned(ImplicitLocOpBuilder &b, Value x, Type to) {
  if (isa<FloatType>(x.getType()))
    return arith::FPToUIOp::create(b, to, math::RoundEvenOp::create(b, x));
  if (isa<FloatType>(to))
    return arith::UIToFPOp::create(b, to, x);
  return arith::ExtUIOp::create(b, to, x);
}

/// Takes a cast whose result depends on a type's being unsigned.
static bool convertUnsignedCast(tosa::CastOp op) {
  Type from = getElementTypeOrSelf(op.getInput());
  Type to = getElementTypeOrSelf(op.getOutput());
  bool readsUnsigned = from.isUnsignedInteger() &&
                       (isa<FloatType>(to) || to.getIntOrFloatBitWidth() >
                                                  from.getIntOrFloatBitWidth());
  if (!readsUnsigned && !(isa<FloatType>(from) && to.isUnsignedInteger()))
    return false;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  to = getSignless(to);
  replaceWithCast(op,
                  mapElements(op, castSign(b, op.getInput(), getSignless(from)),
                              to, [&](auto &inner, Value x) {
                                return castUnsigned(inner, x, to);
                              }));
  return true;
}

/// Takes a table of 8 bits. Upstream's subscript is the same, but is not proved
/// to be in bounds, and would be checked.
static bool convertByteTable(tosa::TableOp op) {
  Type byte = getElementTypeOrSelf(op.getInput1());
  if (!byte.isSignlessInteger(8) || op.getType().getElementType() != byte ||
      getElementTypeOrSelf(op.getTable()) != byte)
    return false;
  auto lookUp = [&](ImplicitLocOpBuilder &b, Value x) -> Value {
    Value bits = arith::XOrIOp::create(
        b, x, arith::ConstantIntOp::create(b, byte, INT8_MIN));
    Value place = arith::IndexCastUIOp::create(b, b.getIndexType(), bits);
    return tensor::ExtractOp::create(b, op.getTable(), place);
  };
  replaceWithCast(op, mapElements(op, op.getInput1(), byte, lookUp));
  return true;
}

static MemRefType getVariableBuffer(tosa::VariableOp variable) {
  RankedTensorType type = tosa::getVariableType(variable);
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// A variable with no initial value starts as zeros.
static void convertTosa(tosa::VariableOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Attribute start = op.getInitialValueAttr();
  memref::GlobalOp::create(
      b, op.getSymName(), b.getStringAttr("private"), getVariableBuffer(op),
      start ? start : b.getZeroAttr(tosa::getVariableType(op)),
      /*constant=*/false, /*alignment=*/b.getI64IntegerAttr(64));
  op.erase();
}

static TypedValue<MemRefType> getVariable(ImplicitLocOpBuilder &b,
                                          Operation *user, StringAttr name) {
  // The variable itself may have been converted, or not yet.
  MemRefType type;
  SymbolTable::getNearestSymbolTable(user)->walk([&](Operation *op) {
    if (auto variable = dyn_cast<tosa::VariableOp>(op);
        variable && variable.getSymNameAttr() == name)
      type = getVariableBuffer(variable);
    if (auto global = dyn_cast<memref::GlobalOp>(op);
        global && global.getSymNameAttr() == name)
      type = global.getType();
    return type ? WalkResult::interrupt() : WalkResult::advance();
  });
  return memref::GetGlobalOp::create(b, type, name.getValue());
}

/// A copy, where upstream's `ml_program.global_load` would be the variable's
/// own buffer, and change with the next write.
static void convertTosa(tosa::VariableReadOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  TypedValue<MemRefType> buffer = getVariable(b, op, op.getNameAttr());
  auto type = RankedTensorType::get(buffer.getType().getShape(),
                                    buffer.getType().getElementType());
  Value view =
      bufferization::ToTensorOp::create(b, type, buffer, /*restrict=*/true);
  replaceWithCast(
      op, bufferization::AllocTensorOp::create(b, type, ValueRange(), view));
}

static void convertTosa(tosa::VariableWriteOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  TypedValue<MemRefType> buffer = getVariable(b, op, op.getNameAttr());
  Value value = b.createOrFold<tensor::CastOp>(
      op.getInput1().getType().clone(buffer.getType().getShape()),
      op.getInput1());
  bufferization::MaterializeInDestinationOp::create(b, value, buffer)
      .setWritable(true);
  op.erase();
}

bool tir::convertTosaDirectly(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case<tosa::ConcatOp, tosa::ConstOp, tosa::ScatterOp, tosa::VariableOp,
            tosa::VariableReadOp, tosa::VariableWriteOp>([](auto known) {
        convertTosa(known);
        return true;
      })
      .Case<tosa::CastOp>(convertUnsignedCast)
      .Case<tosa::TableOp>(convertByteTable)
      .Default(false);
}

//===----------------------------------------------------------------------===//
// Mending what upstream has made
//===----------------------------------------------------------------------===//

/// Upstream starts a maximum from the least finite float, which is then the
/// wrong result for a row of minus infinity. A minimum likewise.
static void startFromInfinity(arith::ConstantOp start) {
  auto number = dyn_cast<FloatAttr>(start.getValue());
  if (number && number.getValue().isLargest() &&
      APFloat::semanticsHasInf(number.getValue().getSemantics()))
    start.setValueAttr(FloatAttr::get(
        number.getType(), APFloat::getInf(number.getValue().getSemantics(),
                                          number.getValue().isNegative())));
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

void tir::mendConvertedTosa(OperationName name, ArrayRef<Operation *> made) {
  StringRef own = name.stripDialect();
  bool isExtremum = llvm::is_contained(
      {"argmax", "max_pool2d", "reduce_max", "reduce_min"}, own);
  for (Operation *op : made) {
    if (isa<linalg::LinalgOp>(op) && !isa<linalg::FillOp>(op))
      op->setAttr(kNameAttr, StringAttr::get(op->getContext(), own));
    if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && isExtremum)
      startFromInfinity(constant);
    op->walk(replaceIndexOp);
  }
}
