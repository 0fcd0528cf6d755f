//===- Integers.h - The machine's 64-bit arithmetic, in a Logic -*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_INTEGERS_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_INTEGERS_H

#include "Logic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tir {

/// A signed 64-bit value. It equals `polynomial` modulo 2^64, and outright if
/// `isExact` is set.
struct Integer {
  Polynomial polynomial;
  bool isExact = true;
};

/// Arithmetic wraps here as it does in `arith`, so that a check for overflow is
/// never proved by taking for granted that there is none. One thing is taken
/// for granted: to rule out wrapping, a size counts as less than 2^48.
class Integers {
public:
  explicit Integers(Logic &logic) : logic(logic) {}

  /// A new unknown of `width` bits.
  Polynomial addUnknown(unsigned width = 64);
  /// A new unknown that is the rank of a buffer, or one of its sizes.
  Polynomial addSize();

  /// The value of `polynomial` in 64 bits.
  Integer wrap(const Polynomial &polynomial);
  /// Like `wrap`, for a computation that is promised not to overflow.
  Integer trust(const Polynomial &polynomial);
  /// A polynomial that equals `value` outright.
  Polynomial settle(const Integer &value);

  Formula compare(arith::CmpIPredicate predicate, const Integer &lhs,
                  const Integer &rhs);
  Integer select(Formula condition, const Integer &lhs, const Integer &rhs);
  /// The quotient, rounded down, by the positive `divisor`.
  Polynomial floorDiv(const Polynomial &dividend, int64_t divisor);
  /// An unknown that is the same whenever `function` and `arguments` are.
  Polynomial apply(StringRef function, SmallVector<Polynomial, 2> arguments);

private:
  /// Wide enough to hold any 64-bit integer, and any product's magnitude.
  struct Range {
    long double min, max;
  };

  Polynomial addSymbol(Range range, bool isNonNegative);
  Range getRange(const Polynomial &polynomial) const;
  Formula equal(const Integer &lhs, const Integer &rhs);

  Logic &logic;
  DenseMap<Symbol, Range> ranges;
  std::map<std::pair<StringRef, SmallVector<Polynomial, 2>>, Polynomial>
      applications;
  std::map<std::tuple<Formula, Polynomial, Polynomial>, Polynomial> selections;
  std::map<std::pair<Polynomial, int64_t>, Polynomial> quotients;
};

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_INTEGERS_H
