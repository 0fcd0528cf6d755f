//===- Signedness.h - Which signless integers are unsigned ------*- C++ -*-===//
//
// `arith` takes only signless integers, and each op says how it reads them. So
// all values are signless after --tir-make-signless, and `tir.unsigned` keeps
// what callers and TVMScript need to know. No generated code depends on it.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DIALECT_TIR_IR_SIGNEDNESS_H
#define TIR_LIB_DIALECT_TIR_IR_SIGNEDNESS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::tir {

inline constexpr StringLiteral kUnsignedAttr = "tir.unsigned";

/// Whether `value`, or the buffer that it is a view of, is marked as unsigned.
bool isMarkedUnsigned(Value value);

/// Marks the buffer that `alloc` makes as unsigned, if `like` is.
void copyUnsignedMark(Value like, Operation *alloc);

/// `type`, which is an integer or holds integers, with unsigned ones.
Type getUnsignedType(Type type);

/// The type of `value` as the user wrote it: `memref<4xui8>`.
Type getDeclaredType(Value value);

/// The type of `function` as its callers see it.
FunctionType getDeclaredType(FunctionOpInterface function);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_IR_SIGNEDNESS_H
