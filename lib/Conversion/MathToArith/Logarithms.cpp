//===- Logarithms.cpp - log, and the functions that are made of it --------===//

#include "Coefficients.h"
#include "Functions.h"

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;

/// `decompose` of `x / 2^places`, for an `x` that is not subnormal.
static formula::Decomposed decomposeNormal(Quantity x, Quantity places) {
  int fraction = x.getFractionBits();
  double unit = std::ldexp(1.0, fraction);
  Quantity least = x.like(1 / llvm::numbers::sqrt2).bits();
  // This carries into the exponent at the root of 2.
  Quantity moved = x.bits() + (x.like(1).bits() - least);
  // AVX2 cannot convert a 64-bit integer, but it can put one into a fraction.
  Quantity biased = x.fromBits((moved >> fraction) | x.like(unit).bits());
  return {biased - (places + (unit + x.getBias())),
          x.fromBits((moved & (unit - 1)) + least)};
}

formula::Decomposed formula::decompose(Quantity x) {
  constexpr int kPlaces = 54;
  Quantity isTiny = x < x.getLeastNormal();
  return decomposeNormal(choose(isTiny, x * std::ldexp(1.0, kPlaces), x),
                         choose(isTiny, x.like(kPlaces), 0.0));
}

Quantity formula::withLogLimits(Quantity x, Quantity usual) {
  Quantity limit = choose(x == 0.0, x.like(-kInfinity), kNaN);
  // Only the last choice has to wait for `usual`.
  limit = choose(x > 0.0, x, limit);
  return choose((x > 0.0) & (x < kInfinity), usual, limit);
}

/// `ln(1 + f) - f`, where `1 + f` is a mantissa.
static Quantity getLogTail(Quantity f) {
  if (f.isSingle())
    return f * f * f.polynomial(formula::kLog1pF32);
  // The logarithm is 2 atanh(s), and 2s is f - sf.
  Quantity s = f / (2 + f), square = s * s;
  return s * mulAdd(square + square, square.polynomial(formula::kAtanhF64), -f);
}

/// `ln(2^k * (1 + f))`.
static Quantity getNaturalLog(Quantity k, Quantity f) {
  using formula::kLn2;
  // The nearest f32 is close enough to the logarithm of 2.
  Quantity rest = f.isSingle()
                      ? mulAdd(f * f, f.polynomial(formula::kLog1pF32), f)
                      : f + mulAdd(k, kLn2.low, getLogTail(f));
  return mulAdd(k, kLn2.high, rest);
}

/// `ln(mantissa) * factor`.
static Quantity getScaledLog(Quantity mantissa, formula::Constant factor) {
  Quantity f = mantissa - 1;
  auto [high, low] = f.split(factor);
  return mulAdd(f, high, mulAdd(getLogTail(f), high, f * low));
}

Quantity formula::log(Quantity x) {
  auto [k, mantissa] = decompose(x);
  return withLogLimits(x, getNaturalLog(k, mantissa - 1));
}

Quantity formula::log2(Quantity x) {
  auto [k, mantissa] = decompose(x);
  return withLogLimits(x, k + getScaledLog(mantissa, kLog2e));
}

Quantity formula::log10(Quantity x) {
  constexpr Constant kOfE = {0.4342944819032518, 1.098319650216765e-17};
  constexpr Constant kOfTwo = {0.3010299956639812, -2.8037281277851704e-18};
  auto [k, mantissa] = decompose(x);
  auto [high, low] = x.split(kOfTwo);
  return withLogLimits(
      x, mulAdd(k, high, mulAdd(k, low, getScaledLog(mantissa, kOfE))));
}

/// `ln(1 + x)`, or with `isDoubled`, `ln(2 (1 + x))`.
static Quantity getLog1p(Quantity x,
                         std::optional<Quantity> isDoubled = std::nullopt) {
  Quantity sum = 1 + x;
  auto [k, mantissa] = decomposeNormal(sum, x.like(0.0));
  // What the sum has lost, on the scale of the mantissa. The scale underflows
  // only where that is nothing.
  Quantity scale = x.fromBits(mantissa.bits() - sum.bits() + x.like(1).bits());
  Quantity f = mulAdd(x - (sum - 1), scale.atLeast(0), mantissa - 1);
  if (isDoubled)
    k = k + choose(*isDoubled, x.like(1), 0.0);
  return withLogLimits(sum, getNaturalLog(k, f));
}

Quantity formula::log1p(Quantity x) { return getLog1p(x).withSignOf(x); }

/// From here on, asinh and acosh are `ln(2x)`, and `1 + x` is `x`.
static constexpr double kHugeHyperbolic = 0x1p60;

Quantity formula::asinh(Quantity x) {
  Quantity size = x.abs(), square = x * x, isHuge = size > kHugeHyperbolic;
  Quantity more = size + square / (1 + mulAdd(x, x, 1).sqrt());
  return getLog1p(choose(isHuge, size, more), isHuge).withSignOf(x);
}

Quantity formula::acosh(Quantity x) {
  Quantity t = choose(x < 1, kNaN, x - 1), isHuge = x > kHugeHyperbolic;
  return getLog1p(choose(isHuge, x, t + mulAdd(t, t, t + t).sqrt()), isHuge);
}

Quantity formula::atanh(Quantity x) {
  Quantity size = x.abs();
  return (0.5 * getLog1p((size + size) / (1 - size))).withSignOf(x);
}
