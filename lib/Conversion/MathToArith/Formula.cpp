//===- Formula.cpp - Arithmetic that writes its own ops -------------------===//

#include "Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;

static bool holdsFloats(Quantity x) {
  return isa<FloatType>(x.getElementType());
}

static Quantity createSplat(Quantity model, TypedAttr number) {
  if (auto vector = dyn_cast<VectorType>(model.getValue().getType()))
    number = SplatElementsAttr::get(vector, number);
  return model.create<arith::ConstantOp>(number);
}

Type Quantity::getElementType() const { return getElementTypeOrSelf(value); }

Type Quantity::getTypeOf(Type element) const {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? Type(vector.clone(element)) : element;
}

std::optional<double> Quantity::getConstant() const {
  Value source = value;
  while (isa_and_nonnull<vector::BroadcastOp, arith::ExtFOp>(
      source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (APFloat real(0.0); matchPattern(source, m_ConstantFloat(&real)))
    return FloatAttr::getValueAsDouble(real);
  if (APInt whole; matchPattern(source, m_ConstantInt(&whole)))
    return whole.signedRoundToDouble();
  return std::nullopt;
}

Quantity Quantity::like(Quantity other) const {
  if (!other.isLiteral())
    return other;
  return holdsFloats(*this)
             ? createSplat(*this,
                           b->getFloatAttr(getElementType(), other.literal))
             : integer(static_cast<int64_t>(other.literal));
}

Quantity Quantity::integer(int64_t number) const {
  Type type = getElementType();
  unsigned width = type.isIndex() ? IndexType::kInternalStorageBitWidth
                                  : type.getIntOrFloatBitWidth();
  APInt whole(width, number, /*isSigned=*/true, /*implicitTrunc=*/true);
  return createSplat(*this, b->getIntegerAttr(type, whole));
}

Quantity Quantity::to(Type element) const {
  if (element == getElementType())
    return *this;
  Type type = getTypeOf(element);
  bool widens = element.getIntOrFloatBitWidth() >
                getElementType().getIntOrFloatBitWidth();
  if (holdsFloats(*this))
    return widens ? create<arith::ExtFOp>(type, value)
                  : create<arith::TruncFOp>(type, value);
  return widens ? create<arith::ExtSIOp>(type, value)
                : create<arith::TruncIOp>(type, value);
}

double Quantity::getLeastNormal() const {
  return std::ldexp(1.0, 1 - getBias());
}

formula::Constant Quantity::split(Constant constant) const {
  double high = static_cast<float>(constant.high);
  return pick({high, constant.high - high}, constant);
}

Quantity Quantity::bits() const {
  Type whole = b->getIntegerType(getElementType().getIntOrFloatBitWidth());
  return create<arith::BitcastOp>(getTypeOf(whole), value);
}

Quantity Quantity::fromBits(Quantity bits) const {
  return create<arith::BitcastOp>(value.getType(), bits.value);
}

Quantity Quantity::abs() const { return create<math::AbsFOp>(value); }
Quantity Quantity::sqrt() const { return create<math::SqrtOp>(value); }
Quantity Quantity::floor() const { return create<math::FloorOp>(value); }
Quantity Quantity::trunc() const { return create<math::TruncOp>(value); }
Quantity Quantity::roundEven() const {
  return create<math::RoundEvenOp>(value);
}

Quantity Quantity::withSignOf(Quantity other) const {
  return create<math::CopySignOp>(value, other.value);
}

Quantity Quantity::isNan() const {
  return create<arith::CmpFOp>(arith::CmpFPredicate::UNO, value, value);
}

Quantity Quantity::atMost(double most) const {
  return choose(*this > most, most, *this);
}

Quantity Quantity::atLeast(double least) const {
  return choose(*this < least, least, *this);
}

Quantity Quantity::clamp(double least, double most) const {
  return atMost(most).atLeast(least);
}

Quantity Quantity::polynomial(ArrayRef<double> coefficients) const {
  // Two chains, of the even and the odd powers, halve the wait for a long one.
  constexpr size_t kLongChain = 8, kLastSteps = 2;
  if (coefficients.size() >= kLongChain) {
    SmallVector<double> chains[2];
    for (auto [power, coefficient] :
         llvm::enumerate(llvm::reverse(coefficients.drop_back(kLastSteps))))
      chains[power % 2].insert(chains[power % 2].begin(), coefficient);
    Quantity square = *this * *this, even = square.polynomial(chains[0]);
    Quantity sum = mulAdd(square.polynomial(chains[1]), *this, even);
    for (double coefficient : coefficients.take_back(kLastSteps))
      sum = mulAdd(sum, *this, coefficient);
    return sum;
  }
  Quantity sum = coefficients.front();
  for (double coefficient : coefficients.drop_front())
    sum = mulAdd(sum, *this, coefficient);
  return sum;
}

Quantity Quantity::polynomial(ArrayRef<double> single,
                              ArrayRef<double> other) const {
  return polynomial(pick(single, other));
}

/// An op on `x` and `y`, of which one may be a literal.
template <typename OpTy, typename... Args>
static Quantity combineQuantities(Quantity x, Quantity y, Args... first) {
  Quantity model = x.isLiteral() ? y : x;
  return model.create<OpTy>(first..., model.like(x).getValue(),
                            model.like(y).getValue());
}

template <typename FloatOp, typename IntegerOp>
static Quantity computeQuantity(Quantity x, Quantity y) {
  return holdsFloats(x.isLiteral() ? y : x)
             ? combineQuantities<FloatOp>(x, y)
             : combineQuantities<IntegerOp>(x, y);
}

static Quantity compareQuantities(Quantity x, Quantity y,
                                  arith::CmpFPredicate ofFloats,
                                  arith::CmpIPredicate ofIntegers) {
  return holdsFloats(x.isLiteral() ? y : x)
             ? combineQuantities<arith::CmpFOp>(x, y, ofFloats)
             : combineQuantities<arith::CmpIOp>(x, y, ofIntegers);
}

Quantity formula::operator+(Quantity x, Quantity y) {
  return computeQuantity<arith::AddFOp, arith::AddIOp>(x, y);
}

Quantity formula::operator-(Quantity x, Quantity y) {
  return computeQuantity<arith::SubFOp, arith::SubIOp>(x, y);
}

Quantity formula::operator*(Quantity x, Quantity y) {
  return computeQuantity<arith::MulFOp, arith::MulIOp>(x, y);
}

Quantity formula::operator/(Quantity x, Quantity y) {
  return combineQuantities<arith::DivFOp>(x, y);
}

Quantity formula::operator-(Quantity x) {
  return holdsFloats(x) ? x.create<arith::NegFOp>(x.getValue()) : 0.0 - x;
}

Quantity formula::operator&(Quantity x, Quantity y) {
  return combineQuantities<arith::AndIOp>(x, y);
}

Quantity formula::operator|(Quantity x, Quantity y) {
  return combineQuantities<arith::OrIOp>(x, y);
}

Quantity formula::operator!(Quantity flag) {
  return combineQuantities<arith::XOrIOp>(flag, 1);
}

Quantity formula::operator<<(Quantity x, int places) {
  return combineQuantities<arith::ShLIOp>(x, places);
}

Quantity formula::operator>>(Quantity x, int places) {
  return combineQuantities<arith::ShRUIOp>(x, places);
}

Quantity formula::operator==(Quantity x, Quantity y) {
  return compareQuantities(x, y, arith::CmpFPredicate::OEQ,
                           arith::CmpIPredicate::eq);
}

Quantity formula::operator!=(Quantity x, Quantity y) {
  return compareQuantities(x, y, arith::CmpFPredicate::UNE,
                           arith::CmpIPredicate::ne);
}

Quantity formula::operator<(Quantity x, Quantity y) {
  return compareQuantities(x, y, arith::CmpFPredicate::OLT,
                           arith::CmpIPredicate::slt);
}

Quantity formula::operator<=(Quantity x, Quantity y) {
  return compareQuantities(x, y, arith::CmpFPredicate::OLE,
                           arith::CmpIPredicate::sle);
}

Quantity formula::mulAdd(Quantity x, Quantity y, Quantity z) {
  Quantity model = x.isLiteral() ? y : x;
  return model.create<math::FmaOp>(model.like(x).getValue(),
                                   model.like(y).getValue(),
                                   model.like(z).getValue());
}

Quantity formula::choose(Quantity flag, Quantity first, Quantity second) {
  return combineQuantities<arith::SelectOp>(first, second, flag.getValue());
}

Quantity formula::any(Quantity flags) {
  auto type = dyn_cast<VectorType>(flags.getValue().getType());
  if (!type)
    return flags;
  if (type.getRank() != 1)
    flags = flags.create<vector::ShapeCastOp>(
        VectorType::get(type.getNumElements(), type.getElementType(),
                        type.isScalable()),
        flags.getValue());
  return flags.create<vector::ReductionOp>(vector::CombiningKind::OR,
                                           flags.getValue());
}

Quantity formula::chooseRarely(Quantity flag, function_ref<Quantity()> rare,
                               Quantity usual) {
  ImplicitLocOpBuilder &b = flag.getBuilder();
  auto branch =
      scf::IfOp::create(b, usual.getValue().getType(), any(flag).getValue(),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, choose(flag, rare(), usual).getValue());
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, usual.getValue());
  return {b, branch.getResult(0)};
}
