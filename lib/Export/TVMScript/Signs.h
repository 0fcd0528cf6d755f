//===- Signs.h - Which signless integers print as unsigned ------*- C++ -*-===//
//
// A cast between `int32` and `uint32` is no op in the IR. So any choice of
// signs reads back as the same program, if each op that has a sign gets its
// operands in that. This makes the choice that needs few casts.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_EXPORT_TVMSCRIPT_SIGNS_H
#define TIR_LIB_EXPORT_TVMSCRIPT_SIGNS_H

#include "mlir/IR/Operation.h"

namespace mlir::tir::tvmscript {

/// `Any` is for what prints equally well as either, as a constant does.
enum class Sign : uint8_t { Any, Signed, Unsigned };

/// How `op` reads its integer operands.
Sign getOperandSign(Operation *op);

/// That of the elements of a buffer, or of a parameter.
Sign getDeclaredSign(Value value);

class Signs {
public:
  /// The sign that `value` has in print, unless it is cast.
  Sign get(Value value, unsigned depth = 0);
  /// That of the first of `values` that has one.
  Sign get(ValueRange values, unsigned depth = 0);
  /// Settles the sign of `value`, which is about to get a name.
  Sign settle(Value value);

private:
  Sign find(Value value, unsigned depth);

  DenseMap<Value, Sign> known;
};

} // namespace mlir::tir::tvmscript

#endif // TIR_LIB_EXPORT_TVMSCRIPT_SIGNS_H
