//===- ElementTypes.h - MLIR's types and the table's rows -------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_IR_ELEMENTTYPES_H
#define TIR_LIB_DIALECT_TIR_IR_ELEMENTTYPES_H

#include "Runtime/ElementTypes.h"

#include "mlir/IR/Types.h"

namespace mlir::tir {

using tir_runtime::ElementType;

/// The row of `type`, or null. `index` has that of `i64`, and `si8` that of
/// `i8`.
const ElementType *findElementType(Type type);

/// The row of `type`, or of its elements, which must have one.
const ElementType &getElementRow(Type type);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_IR_ELEMENTTYPES_H
