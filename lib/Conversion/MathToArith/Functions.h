//===- Functions.h - The formulas of the math functions ---------*- C++ -*-===//

// Each takes `f32` or `f64`, and does the same to a scalar as to each lane of a
// vector. They need a multiply that is fused with an add.

#ifndef TIR_LIB_CONVERSION_MATHTOARITH_FUNCTIONS_H
#define TIR_LIB_CONVERSION_MATHTOARITH_FUNCTIONS_H

#include "Formula.h"

namespace mlir::tir::formula {

/// On an op that is to stay a call of libm.
inline constexpr StringLiteral kExactMark = "tir.exact";

// Exponentials.cpp

/// 2 to the power of the whole number `n`: 0 just below the normal range, and
/// infinity just above it.
Quantity powerOfTwo(Quantity n);
/// e to the power of `high + low`, within one unit in the last place. `low` is
/// the rounding error of `high`.
Quantity expOfSum(Quantity high, Quantity low);

Quantity exp(Quantity x);
Quantity exp2(Quantity x);
Quantity expm1(Quantity x);
Quantity sinh(Quantity x);
Quantity cosh(Quantity x);
Quantity tanh(Quantity x);
Quantity erf(Quantity x);
Quantity erfc(Quantity x);

// Logarithms.cpp

/// A positive number as `2^exponent * mantissa`, with the mantissa between the
/// roots of 1/2 and 2.
struct Decomposed {
  Quantity exponent, mantissa;
};
Decomposed decompose(Quantity x);
/// The logarithm of `x` if that is not finite, and else `usual`.
Quantity withLogLimits(Quantity x, Quantity usual);

Quantity log(Quantity x);
Quantity log2(Quantity x);
Quantity log10(Quantity x);
Quantity log1p(Quantity x);
Quantity asinh(Quantity x);
Quantity acosh(Quantity x);
Quantity atanh(Quantity x);

// Powers.cpp

Quantity pow(Quantity x, Quantity y);
Quantity cbrt(Quantity x);
/// These two are for any type and any target.
Quantity fpowi(Quantity x, Quantity n);
Quantity ipowi(Quantity x, Quantity n);

// Trigonometry.cpp

Quantity sin(Quantity x);
Quantity cos(Quantity x);
Quantity tan(Quantity x);
Quantity asin(Quantity x);
Quantity acos(Quantity x);
Quantity atan(Quantity x);
Quantity atan2(Quantity y, Quantity x);
/// Only for `f32`.
Quantity remainder(Quantity x, Quantity y);

} // namespace mlir::tir::formula

#endif // TIR_LIB_CONVERSION_MATHTOARITH_FUNCTIONS_H
