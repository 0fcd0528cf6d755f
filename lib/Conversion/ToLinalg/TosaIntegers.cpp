//===- TosaIntegers.cpp - Unsigned and 48-bit integers in TOSA ------------===//
//
// Upstream reads nearly every integer as signed, whatever its type says. To
// flip the top bit of an unsigned integer subtracts half its range, and makes
// it signed. That keeps each order and each difference, so an op that goes by
// those alone can work on flipped values.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "Tosa.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tir;

/// TOSA's accumulator for 16-bit data. A valid program never overflows it, so
/// it may as well be held in 64 bits.
static constexpr unsigned kAccumulatorBits = 48;

static Type getHeldType(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  if (tensor && tensor.getElementType().isInteger(kAccumulatorBits))
    return tensor.clone(IntegerType::get(type.getContext(), 64));
  return getSignless(type);
}

static bool holdsUnsignedElements(Type type) {
  return getElementTypeOrSelf(type).isUnsignedInteger();
}

static bool sumsProducts(Operation *op) {
  return isa<tosa::Conv2DOp, tosa::Conv3DOp, tosa::DepthwiseConv2DOp,
             tosa::MatMulOp, tosa::TransposeConv2DOp>(op);
}

/// They are its last two operands. A rescale says for itself what is unsigned.
static bool hasZeroPoints(Operation *op) {
  return sumsProducts(op) || isa<tosa::AvgPool2dOp, tosa::NegateOp>(op);
}

/// Whether `op` goes by the order of its operands, or by their distance from
/// their zero points.
static bool takesFlippedValues(Operation *op) {
  return hasZeroPoints(op) ||
         isa<tosa::ArgMaxOp, tosa::ClampOp, tosa::GreaterEqualOp,
             tosa::GreaterOp, tosa::MaximumOp, tosa::MaxPool2dOp,
             tosa::MinimumOp, tosa::ReduceMaxOp, tosa::ReduceMinOp>(op);
}

static bool needsSignedValues(Operation *op) {
  if (auto product = dyn_cast<tosa::MulOp>(op))
    return getElementTypeOrSelf(product.getInput1()) !=
           getElementTypeOrSelf(product.getOutput());
  if (auto resize = dyn_cast<tosa::ResizeOp>(op))
    return resize.getMode() != tosa::ResizeMode::NEAREST_NEIGHBOR;
  if (isa<tosa::GatherOp, tosa::ScatterOp>(op))
    return holdsUnsignedElements(op->getOperand(1).getType());
  if (sumsProducts(op) || isa<tosa::ArgMaxOp>(op))
    return holdsUnsignedElements(op->getResult(0).getType());
  return isa<tosa::AbsOp, tosa::ArithmeticRightShiftOp, tosa::IntDivOp,
             tosa::TableOp>(op);
}

static APInt flipTopBit(const APInt &bits) {
  return bits ^ APInt::getSignMask(bits.getBitWidth());
}

/// A constant stays one, since upstream needs that of a zero point.
static Value flip(Operation *op, Value tensor) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type element = getElementTypeOrSelf(tensor);
  if (DenseIntElementsAttr known; matchPattern(tensor, m_Constant(&known)))
    return arith::ConstantOp::create(b, known.mapValues(element, flipTopBit));
  return mapElements(op, tensor, element, [&](auto &inner, Value bits) {
    return arith::XOrIOp::create(
        inner, bits,
        arith::ConstantIntOp::create(
            inner, element,
            APInt::getSignMask(element.getIntOrFloatBitWidth())));
  });
}

static Value toHeldType(Operation *op, Value value) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type type = getHeldType(value.getType());
  Type element = getElementTypeOrSelf(type);
  value =
      castSign(b, value, getElementTypeOrSelf(getSignless(value.getType())));
  if (value.getType() == type)
    return value;
  if (auto narrowed = value.getDefiningOp<arith::TruncIOp>();
      narrowed && narrowed.getIn().getType() == type &&
      narrowed.hasNoSignedWrap())
    return narrowed.getIn();
  if (DenseIntElementsAttr known; matchPattern(value, m_Constant(&known)))
    return arith::ConstantOp::create(
        b, known.mapValues(element,
                           [](const APInt &bits) { return bits.sext(64); }));
  return arith::ExtSIOp::create(b, type, value);
}

static void changeResult(OpResult result, bool flips) {
  Type old = result.getType();
  Operation *op = result.getOwner();
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  result.setType(getHeldType(old));
  // What stands in for the old value is built before this, and named by it.
  ImplicitLocOpBuilder b(op->getLoc(), op->getNextNode());
  Operation *place = b.cloneWithoutRegions(*op);
  b.setInsertionPoint(place);
  Value value = flips ? flip(place, result) : result;
  if (value.getType() != getSignless(old))
    value = arith::TruncIOp::create(b, getSignless(old), value,
                                    arith::IntegerOverflowFlags::nsw);
  value = castSign(b, value, getElementTypeOrSelf(old));
  place->erase();
  for (OpOperand *use : uses)
    use->set(value);
}

static void changeAttributes(Operation *op) {
  Builder builder(op->getContext());
  if (auto type = op->getAttrOfType<TypeAttr>("acc_type");
      type && type.getValue().isInteger(kAccumulatorBits))
    op->setAttr("acc_type", TypeAttr::get(builder.getI64Type()));
  auto clamp = dyn_cast<tosa::ClampOp>(op);
  if (!clamp)
    return;
  Type element = clamp.getInput().getType().getElementType();
  auto change = [&](Attribute bound) -> Attribute {
    APInt bits = cast<IntegerAttr>(bound).getValue();
    Type held = getElementTypeOrSelf(getHeldType(clamp.getInput().getType()));
    return builder.getIntegerAttr(
        held, (element.isUnsignedInteger() ? flipTopBit(bits) : bits)
                  .sextOrTrunc(held.getIntOrFloatBitWidth()));
  };
  clamp.setMinValAttr(change(clamp.getMinVal()));
  clamp.setMaxValAttr(change(clamp.getMaxVal()));
}

LogicalResult tir::legalizeTosaIntegers(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (llvm::all_of(types, [](Type type) { return getHeldType(type) == type; }))
    return success();
  if (llvm::any_of(types, holdsUnsignedElements) && needsSignedValues(op))
    return refuseTosa(op) << "TOSA defines it on signed integers only; put a "
                             "tosa.cast or a tosa.rescale before it";

  changeAttributes(op);
  auto flips = [&](Value value) {
    return takesFlippedValues(op) && holdsUnsignedElements(value.getType());
  };
  SmallVector<bool> areFlipped = llvm::map_to_vector(op->getOperands(), flips);
  // A zero point goes with its tensor, whatever its own type says.
  if (size_t count = areFlipped.size(); hasZeroPoints(op)) {
    areFlipped[count - 1] =
        count == 3 ? flips(op->getResult(0)) : areFlipped[1];
    areFlipped[count - 2] = areFlipped[0];
  }
  for (auto [operand, isFlipped] :
       llvm::zip_equal(op->getOpOperands(), areFlipped)) {
    Value held = toHeldType(op, operand.get());
    operand.set(isFlipped ? flip(op, held) : held);
  }
  for (OpResult result : op->getResults())
    if (getHeldType(result.getType()) != result.getType())
      changeResult(result, flips(result));
  return success();
}
