//===- Formula.h - Arithmetic that writes its own ops -----------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_MATHTOARITH_FORMULA_H
#define TIR_LIB_CONVERSION_MATHTOARITH_FORMULA_H

#include "mlir/IR/Builders.h"

namespace mlir::tir::formula {

/// A real number, as the sum of two doubles.
struct Constant {
  double high, low;
};

inline constexpr Constant kLn2 = {0.6931471805599453, 2.3190468138462996e-17};
inline constexpr Constant kLog2e = {1.4426950408889634, 2.0355273740931033e-17};
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

/// A scalar or a vector of floats, integers or flags, with the builder that
/// writes the ops on it. A number beside one takes its type.
class Quantity {
public:
  Quantity(ImplicitLocOpBuilder &b, Value value) : b(&b), value(value) {}
  Quantity(double number) : literal(number) {}

  ImplicitLocOpBuilder &getBuilder() const { return *b; }
  Value getValue() const { return value; }
  Type getElementType() const;
  bool isLiteral() const { return !value; }
  /// The number that all its elements are known to be, if any.
  std::optional<double> getConstant() const;

  /// `other`, in this type if it is a literal.
  Quantity like(Quantity other) const;
  /// A constant of this integer type.
  Quantity integer(int64_t number) const;
  /// In another width. An integer is taken to be signed.
  Quantity to(Type element) const;
  /// This type, with other elements.
  Type getTypeOf(Type element) const;

  template <typename OpTy, typename... Args>
  Quantity create(Args... args) const {
    return {*b, OpTy::create(*b, args...)};
  }

  // The rest is for floats.

  bool isSingle() const { return getElementType().isF32(); }
  /// The first for `f32`, and the second for `f64`.
  template <typename T = double>
  T pick(T single, T other) const {
    return isSingle() ? single : other;
  }
  int getFractionBits() const { return pick(23, 52); }
  int getBias() const { return pick(127, 1023); }
  double getLeastNormal() const;
  /// `constant` as a number of this type, and the rest.
  Constant split(Constant constant) const;

  /// Its bits, as an integer.
  Quantity bits() const;
  /// The float of this type that has `bits`.
  Quantity fromBits(Quantity bits) const;
  Quantity abs() const;
  Quantity sqrt() const;
  Quantity floor() const;
  Quantity trunc() const;
  Quantity roundEven() const;
  Quantity withSignOf(Quantity other) const;
  Quantity isNan() const;
  /// A NaN stays one in these three.
  Quantity atMost(double most) const;
  Quantity atLeast(double least) const;
  Quantity clamp(double least, double most) const;
  /// The highest coefficient comes first.
  Quantity polynomial(ArrayRef<double> coefficients) const;
  Quantity polynomial(ArrayRef<double> single, ArrayRef<double> other) const;

private:
  ImplicitLocOpBuilder *b = nullptr;
  Value value;
  double literal = 0;
};

Quantity operator+(Quantity x, Quantity y);
Quantity operator-(Quantity x, Quantity y);
Quantity operator*(Quantity x, Quantity y);
Quantity operator/(Quantity x, Quantity y);
Quantity operator-(Quantity x);
Quantity operator&(Quantity x, Quantity y);
Quantity operator|(Quantity x, Quantity y);
Quantity operator!(Quantity flag);
Quantity operator<<(Quantity x, int places);
/// Shifts zeros in.
Quantity operator>>(Quantity x, int places);

// As in C: only `!=` holds for a NaN. Integers are signed.
Quantity operator==(Quantity x, Quantity y);
Quantity operator!=(Quantity x, Quantity y);
Quantity operator<(Quantity x, Quantity y);
Quantity operator<=(Quantity x, Quantity y);
inline Quantity operator>(Quantity x, Quantity y) { return y < x; }
inline Quantity operator>=(Quantity x, Quantity y) { return y <= x; }

/// `x * y + z`, rounded once.
Quantity mulAdd(Quantity x, Quantity y, Quantity z);
Quantity choose(Quantity flag, Quantity first, Quantity second);
/// One flag: whether any of `flags` is set.
Quantity any(Quantity flags);
/// The same as `choose`, but `rare` runs only if some lane needs it.
Quantity chooseRarely(Quantity flag, function_ref<Quantity()> rare,
                      Quantity usual);

} // namespace mlir::tir::formula

#endif // TIR_LIB_CONVERSION_MATHTOARITH_FORMULA_H
