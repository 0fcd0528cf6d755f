//===- Complex.h - Scalars that may be complex ------------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_UTILS_COMPLEX_H
#define TIR_LIB_DIALECT_TIR_UTILS_COMPLEX_H

#include "mlir/IR/Builders.h"

namespace mlir::tir {

/// The type of each part of a complex `type`. Any other is its own part.
Type getPartType(Type type);

/// A constant of `type`, each part of which is `part`.
Value createConstant(OpBuilder &builder, Location loc, Type type,
                     TypedAttr part);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_UTILS_COMPLEX_H
