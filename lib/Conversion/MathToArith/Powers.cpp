//===- Powers.cpp - Powers and the cube root ------------------------------===//

// Their errors are below one unit in the last place, so that 10^3 is 1000.

#include "Coefficients.h"
#include "Functions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;

/// `x^y` for an `f32` that is not negative, computed in `f64`.
static Quantity getSinglePower(Quantity x, Quantity y) {
  Type wide = x.getBuilder().getF64Type();
  auto [k, mantissa] = decompose(x);
  Quantity m = mantissa.to(wide), s = (m - 1) / (m + 1);
  Quantity log = mulAdd(s, (s * s).polynomial(formula::kShortLog2F64),
                        withLogLimits(x, k).to(wide));
  Quantity t = (log * y.to(wide)).clamp(-160, 160);
  Quantity n = t.roundEven(), r = t - n;
  Quantity power = mulAdd(r, r.polynomial(formula::kShortExp2F64), 1);
  return (power * powerOfTwo(n)).to(x.getElementType());
}

namespace {
/// A sum or a product, and what its rounding has lost.
struct TwoPart {
  /// The first has no lower exponent than the second, or is 0.
  static TwoPart add(Quantity x, Quantity y) {
    Quantity sum = x + y;
    return {sum, x - sum + y};
  }
  static TwoPart multiply(Quantity x, Quantity y) {
    Quantity product = x * y;
    return {product, mulAdd(x, y, -product)};
  }

  Quantity high, low;
};
} // namespace

/// The logarithm of an `f64` to 64 bits. An exponent multiplies its error by up
/// to 2^10.
static TwoPart getLongLog(Quantity x) {
  constexpr formula::Constant kThird = {1.0 / 3, 1.850371707708594e-17};
  auto [k, mantissa] = decompose(x);
  // Half the logarithm of the mantissa is s + s^3 / 3 + ..., for this s.
  Quantity f = mantissa - 1;
  TwoPart below = TwoPart::add(x.like(2), f);
  Quantity inverse = 1 / below.high, s = f * inverse;
  Quantity sLow = mulAdd(-s, below.low, mulAdd(-s, below.high, f)) * inverse;

  TwoPart square = TwoPart::multiply(s, s);
  TwoPart cube = TwoPart::multiply(square.high, s);
  TwoPart third = TwoPart::multiply(cube.high, kThird.high);
  Quantity z = square.high;
  Quantity rest =
      mulAdd(mulAdd(square.low, s, cube.low), kThird.high, third.low);
  rest = mulAdd(sLow, z.polynomial({1, 1, 1}), rest);
  rest =
      mulAdd(cube.high,
             mulAdd(z, z.polynomial(formula::kLongAtanhF64), kThird.low), rest);
  TwoPart half = TwoPart::add(s, third.high);

  TwoPart octaves = TwoPart::multiply(k, formula::kLn2.high);
  TwoPart sum = TwoPart::add(octaves.high, 2 * half.high);
  Quantity low = sum.low + mulAdd(k, formula::kLn2.low, octaves.low);
  return TwoPart::add(sum.high, mulAdd(half.low + rest, 2, low));
}

static Quantity getDoublePower(Quantity x, Quantity y) {
  TwoPart log = getLongLog(x);
  TwoPart t = TwoPart::multiply(y, withLogLimits(x, log.high));
  return expOfSum(t.high, mulAdd(y, log.low, t.low));
}

/// The exponents whose powers take a few instructions.
static constexpr double kPlainExponents[] = {2, 3, -1, 0.5, -0.5};

static Quantity getPlainPower(Quantity x, double y) {
  if (y == 2)
    return x * x;
  if (y == 3)
    return x * x * x;
  if (y == -1)
    return 1 / x;
  // Unlike a root, a power of -0 or of minus infinity is positive.
  Quantity root = choose(x == -formula::kInfinity, -x, x).sqrt().abs();
  return y > 0 ? root : 1 / root;
}

static Quantity getGeneralPower(Quantity x, Quantity y) {
  Quantity size = x.abs();
  Quantity power =
      x.isSingle() ? getSinglePower(size, y) : getDoublePower(size, y);
  power = choose((size == 1) | (y == 0.0), 1, power);
  Quantity half = y * 0.5, isWhole = y.trunc() == y;
  power = choose(isWhole & (half.trunc() != half), power.withSignOf(x), power);
  return choose((x < 0.0) & (x > -formula::kInfinity) & !isWhole, formula::kNaN,
                power);
}

Quantity formula::pow(Quantity x, Quantity y) {
  if (std::optional<double> known = y.getConstant())
    return llvm::is_contained(kPlainExponents, *known)
               ? getPlainPower(x, *known)
               : getGeneralPower(x, y);
  // Fusion can make an exponent constant, which must not change the result.
  Quantity isProduct = (y == 2) | (y == 3);
  Quantity power = choose(y == 2, getPlainPower(x, 2), getPlainPower(x, 3));
  Quantity isRoot = y.abs() == 0.5, isInverse = y == -1;
  auto getRoot = [&] {
    Quantity base = choose(isRoot, getPlainPower(x, 0.5), x);
    return choose(y < 0.0, 1 / base, base);
  };
  power = chooseRarely(isRoot | isInverse, getRoot, power);
  return chooseRarely(
      !(isProduct | isRoot | isInverse), [&] { return getGeneralPower(x, y); },
      power);
}

Quantity formula::cbrt(Quantity x) {
  Quantity size = x.abs();
  auto [k, mantissa] = decompose(size);
  Quantity n = (k * (1.0 / 3)).roundEven(), left = mulAdd(n, -3, k);
  Quantity t = mantissa * powerOfTwo(left);
  // This parabola is 2^(-left / 3) at -1, 0 and 1.
  constexpr double kRoot = 1.2599210498948732;
  Quantity inverse = mantissa.polynomial(kInverseCbrtF32, kInverseCbrtF64) *
                     left.polynomial({(kRoot + 1 / kRoot) / 2 - 1,
                                      (1 / kRoot - kRoot) / 2, 1});
  // Each of Newton's steps doubles the digits.
  if (!x.isSingle())
    inverse = mulAdd(mulAdd(-t * inverse, inverse * inverse, 1),
                     inverse * (1.0 / 3), inverse);
  Quantity slope = inverse * inverse, root = t * slope;
  TwoPart square = TwoPart::multiply(root, root);
  Quantity miss = mulAdd(-root, square.low, mulAdd(-root, square.high, t));
  root = mulAdd(miss, slope * (1.0 / 3), root) * powerOfTwo(n);
  return choose((size > 0.0) & (size < kInfinity), root.withSignOf(x), x);
}

/// `x^|n|`, by repeated squaring.
static Quantity raiseBySquaring(Quantity x, Quantity n) {
  constexpr double kMostUnrolled = 1 << 16;
  if (std::optional<double> known = n.getConstant();
      known && std::abs(*known) <= kMostUnrolled) {
    Quantity power = x.like(1);
    for (auto rest = static_cast<unsigned>(std::abs(*known)); rest; rest /= 2) {
      power = rest % 2 != 0 ? power * x : power;
      x = rest > 1 ? x * x : x;
    }
    return power;
  }
  ImplicitLocOpBuilder &b = x.getBuilder();
  SmallVector<Value> first = {x.like(1).getValue(), x.getValue(),
                              choose(n < 0.0, -n, n).getValue()};
  auto loop = scf::WhileOp::create(b, ValueRange(first).getTypes(), first,
                                   nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  ValueRange state = loop.getBeforeArguments();
  scf::ConditionOp::create(b, any(Quantity(b, state[2]) != 0.0).getValue(),
                           state);
  b.setInsertionPointToStart(loop.getAfterBody());
  state = loop.getAfterArguments();
  Quantity power(b, state[0]), base(b, state[1]), rest(b, state[2]);
  power = choose((rest & 1) != 0.0, power * base, power);
  scf::YieldOp::create(b, ValueRange{power.getValue(), (base * base).getValue(),
                                     (rest >> 1).getValue()});
  return {b, loop.getResult(0)};
}

Quantity formula::fpowi(Quantity x, Quantity n) {
  Builder &b = x.getBuilder();
  Type type = x.getElementType();
  if (type.getIntOrFloatBitWidth() < 32)
    return fpowi(x.to(b.getF32Type()), n).to(type);
  std::optional<double> known = n.getConstant();
  if (known && llvm::is_contained(kPlainExponents, *known))
    return getPlainPower(x, *known);
  // Each squaring doubles the error so far.
  Quantity power = raiseBySquaring(x.isSingle() ? x.to(b.getF64Type()) : x, n);
  if (known)
    return (*known < 0 ? 1 / power : power).to(type);
  power = choose(n < 0.0, 1 / power, power).to(type);
  // Only a cube would differ from what a constant exponent gives.
  return choose((n == 3) & (n > 0.0), getPlainPower(x, 3), power);
}

Quantity formula::ipowi(Quantity x, Quantity n) {
  // The inverse of 1 or -1 is itself. That of any other number rounds to 0.
  return choose((n < 0.0) & (x != 1) & (x != -1), 0.0, raiseBySquaring(x, n));
}
