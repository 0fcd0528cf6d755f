//===- Trigonometry.cpp - Circular functions, and remainders --------------===//

#include "Coefficients.h"
#include "Functions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;
using llvm::numbers::pi;

/// `result`, except that the lanes of `isHard` call libm for the op.
template <typename OpTy, typename... Operands>
static Quantity callLibmFor(Quantity isHard, Quantity result,
                            Operands... operands) {
  auto call = [&] {
    Quantity exact = result.create<OpTy>(operands.getValue()...);
    exact.getValue().getDefiningOp()->setAttr(
        formula::kExactMark, result.getBuilder().getUnitAttr());
    return exact;
  };
  return chooseRarely(isHard, call, result);
}

namespace {
/// An angle as whole quarter turns, and the sine and the cosine of the rest.
struct ReducedAngle {
  /// Upstream takes the turns off in f32, which leaves no right digit near a
  /// root. Here that is done in f64.
  static ReducedAngle of(Quantity x) {
    constexpr double kQuarterTurn[] = {pi / 2, 6.123233995736766e-17,
                                       -1.4973849048591698e-33};
    Builder &b = x.getBuilder();
    Quantity isHard = !(x.abs() < 0x1p30), rest = x.to(b.getF64Type());
    Quantity turns = (rest * (2 / pi)).roundEven();
    for (double part : ArrayRef(kQuarterTurn).take_front(x.pick(2, 3)))
      rest = mulAdd(turns, -part, rest);
    rest = rest.to(x.getElementType());
    Quantity square = rest * rest;
    Quantity sine =
        mulAdd(rest * square,
               square.polynomial(formula::kSinF32, formula::kSinF64), rest);
    Quantity cosine = mulAdd(
        square, square.polynomial(formula::kCosF32, formula::kCosF64), 1);
    Quantity quarters = x.create<arith::FPToSIOp>(
        x.getTypeOf(b.getI32Type()), choose(isHard, 0.0, turns).getValue());
    // A zero keeps its sign.
    return {isHard, quarters.to(b.getIntegerType(x.pick(32, 64))),
            choose(x == 0.0, x, sine), cosine};
  }

  /// The sine of the angle that is `ahead` quarter turns on.
  Quantity getSine(int ahead) const {
    Quantity place = quarters + ahead;
    Quantity size = choose((place & 1) != 0.0, cosine, sine);
    return choose((place & 2) != 0.0, -size, size);
  }

  /// Where the angle is too large for this.
  Quantity isHard;
  Quantity quarters, sine, cosine;
};
} // namespace

Quantity formula::sin(Quantity x) {
  ReducedAngle angle = ReducedAngle::of(x);
  return callLibmFor<math::SinOp>(angle.isHard, angle.getSine(0), x);
}

Quantity formula::cos(Quantity x) {
  ReducedAngle angle = ReducedAngle::of(x);
  return callLibmFor<math::CosOp>(angle.isHard, angle.getSine(1), x);
}

Quantity formula::tan(Quantity x) {
  ReducedAngle angle = ReducedAngle::of(x);
  Quantity sine = angle.getSine(0);
  return callLibmFor<math::TanOp>(angle.isHard, sine / angle.getSine(1), x);
}

/// `asin(size)` if `isSmall`, and else half of `acos(size)`.
static Quantity getReducedArcsine(Quantity size, Quantity isSmall) {
  Quantity square = choose(isSmall, size * size, mulAdd(size, -0.5, 0.5));
  Quantity s = choose(isSmall, size, square.sqrt());
  return mulAdd(s * square,
                square.polynomial(formula::kAsinF32, formula::kAsinF64), s);
}

Quantity formula::asin(Quantity x) {
  Quantity size = x.abs(), isSmall = size <= 0.5;
  Quantity angle = getReducedArcsine(size, isSmall);
  return choose(isSmall, angle, mulAdd(angle, -2, pi / 2)).withSignOf(x);
}

Quantity formula::acos(Quantity x) {
  Quantity size = x.abs(), isSmall = size <= 0.5;
  Quantity angle = getReducedArcsine(size, isSmall).withSignOf(x);
  return choose(isSmall, pi / 2 - angle,
                mulAdd(angle, 2, choose(x < 0.0, x.like(pi), 0.0)));
}

/// The angle of the point (`x`, `y`), of which neither is negative.
static Quantity getAngleInQuadrant(Quantity y, Quantity x) {
  Quantity isSteep = y > x;
  Quantity t = choose(isSteep, x, y) / choose(isSteep, y, x), square = t * t;
  Quantity angle = mulAdd(
      t * square, square.polynomial(formula::kAtanF32, formula::kAtanF64), t);
  return choose(x == y, pi / 4, choose(isSteep, pi / 2 - angle, angle));
}

Quantity formula::atan(Quantity x) {
  return getAngleInQuadrant(x.abs(), x.like(1)).withSignOf(x);
}

Quantity formula::atan2(Quantity y, Quantity x) {
  Quantity angle = getAngleInQuadrant(y.abs(), x.abs());
  angle = choose((y == 0.0) & (x == 0.0), 0.0, angle);
  return choose(x.bits() < 0.0, pi - angle, angle).withSignOf(y);
}

/// In f64, the quotient of two f32 has the right whole part if that is small.
Quantity formula::remainder(Quantity x, Quantity y) {
  Type wide = x.getBuilder().getF64Type();
  Quantity dividend = x.abs().to(wide), divisor = y.abs().to(wide);
  Quantity whole = (dividend / divisor).floor();
  Quantity rest = (dividend - whole * divisor).to(x.getElementType());
  Quantity isEasy = whole < 0x1p24;
  return callLibmFor<arith::RemFOp>(rest.isNan() | !isEasy, rest, x, y)
      .withSignOf(x);
}
