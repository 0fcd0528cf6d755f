//===- Exponentials.cpp - exp, and the functions that are made of it ------===//

#include "Coefficients.h"
#include "Functions.h"

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;

Quantity formula::powerOfTwo(Quantity n) {
  int places = n.getFractionBits();
  // The sum has the biased exponent in its last places.
  return n.fromBits((n + (std::ldexp(1.0, places) + n.getBias())).bits()
                    << places);
}

/// `x * 2^n`, in two steps, so that it can overflow or become subnormal.
static Quantity scaleByPowerOfTwo(Quantity x, Quantity n) {
  Quantity half = (n * 0.5).floor();
  return x * powerOfTwo(half) * powerOfTwo(n - half);
}

Quantity formula::expOfSum(Quantity high, Quantity low) {
  double limit = high.pick(110, 750);
  low = choose(high.abs() < limit, low, 0.0);
  high = high.clamp(-limit, limit);
  Constant ln2 = high.split(kLn2);
  Quantity n = (high * kLog2e.high).roundEven();
  // The first is exact.
  Quantity r = mulAdd(n, -ln2.high, high);
  low = mulAdd(n, -ln2.low, low);
  Quantity head = 1 + r;
  Quantity tail =
      mulAdd(r * r, r.polynomial(kExpm1F32, kExpm1F64), 1 - head + r);
  return scaleByPowerOfTwo(head + mulAdd(low, head + tail, tail), n);
}

/// Takes a quarter fewer instructions than upstream's: with n rounded down, the
/// range of the exponent field is that of the result.
static Quantity getSingleExp(Quantity x) {
  x = x.clamp(-87.5, 89);
  Quantity n = (x * formula::kLog2e.high).floor();
  // The logarithm of 2, in two parts.
  for (double part : {0.693359375, -2.12194440e-4})
    x = mulAdd(n, -part, x);
  return x.polynomial({0.0116694812, 0.0390624814, 0.167554989, 0.499870807,
                       1.00000596, 1}) *
         powerOfTwo(n);
}

Quantity formula::exp(Quantity x) {
  return x.isSingle() ? getSingleExp(x) : expOfSum(x, x.like(0.0));
}

Quantity formula::exp2(Quantity x) {
  double limit = x.pick(160, 1090);
  x = x.clamp(-limit, limit);
  Quantity n = x.roundEven(), r = x - n;
  return scaleByPowerOfTwo(mulAdd(r, r.polynomial(kExp2F32, kExp2F64), 1), n);
}

/// `(e^x - less) / 4`, which is still finite where sinh and cosh overflow. `x`
/// is above -80, and `less` is 0 or 1.
static Quantity getQuarterOfExp(Quantity x, double less) {
  x = x.atMost(x.pick(89.7, 710.7));
  formula::Constant ln2 = x.split(formula::kLn2);
  Quantity n = (x * formula::kLog2e.high).roundEven();
  Quantity r = mulAdd(n, -ln2.low, mulAdd(n, -ln2.high, x));
  Quantity rest =
      mulAdd(r * r, r.polynomial(formula::kExpm1F32, formula::kExpm1F64), r);
  Quantity scale = powerOfTwo(n - 2);
  return mulAdd(scale, rest, scale - less / 4);
}

/// For a function that is `x` near 0, where its formula would underflow.
static Quantity keepTiny(Quantity x, Quantity result) {
  return choose(x.abs() < 0x1p-60, x, result);
}

Quantity formula::expm1(Quantity x) {
  return keepTiny(x, 4 * getQuarterOfExp(x.atLeast(-40), 1));
}

Quantity formula::sinh(Quantity x) {
  Quantity q = getQuarterOfExp(x.abs(), 1);
  return keepTiny(x, mulAdd(q, 2, q / (q + 0.25) * 0.5).withSignOf(x));
}

Quantity formula::cosh(Quantity x) {
  Quantity q = getQuarterOfExp(x.abs(), 0);
  return mulAdd(q, 2, 0.125 / q);
}

Quantity formula::tanh(Quantity x) {
  Quantity q = getQuarterOfExp(2 * x.abs().atMost(20), 1);
  return keepTiny(x, (q / (q + 0.5)).withSignOf(x));
}

/// `erfc(x)`, for an `x` that is not negative.
static Quantity getErfcOfPositive(Quantity x) {
  x = x.atMost(x.pick(10.25, 27.5));
  Quantity u = x / (x + 4);
  Quantity scaled =
      mulAdd(u, (u - 0.5).polynomial(formula::kErfcF32, formula::kErfcF64), 1);
  Quantity power = -x * x;
  return expOfSum(power, mulAdd(-x, x, -power)) * (scaled / mulAdd(x, 2, 1));
}

Quantity formula::erfc(Quantity x) {
  Quantity result = getErfcOfPositive(x.abs());
  return choose(x < 0.0, 2 - result, result);
}

/// Upstream picks among three fractions for each lane, which takes twice as
/// long. This one is a minimax fit of erf(x) / x, in x * x, up to x = 3.92.
static Quantity getSingleErf(Quantity x) {
  x = x.clamp(-4, 4);
  Quantity square = x * x;
  Quantity above =
      square.polynomial({2.05008314e-06, 0.000284883921, 0.00376565941,
                         0.0527488552, 0.190407425, 1.12837911});
  Quantity below =
      square.polynomial({3.80917336e-05, 0.00116254634, 0.0149693014,
                         0.114109509, 0.502076924, 1});
  return (x * above / below).clamp(-1, 1);
}

Quantity formula::erf(Quantity x) {
  if (x.isSingle())
    return getSingleErf(x);
  Quantity size = x.abs();
  Quantity near = mulAdd(x, (x * x).polynomial(kErfF64), x);
  auto getFar = [&] {
    return (1 - getErfcOfPositive(size.atMost(6))).withSignOf(x);
  };
  return chooseRarely(size >= 1, getFar, near);
}
