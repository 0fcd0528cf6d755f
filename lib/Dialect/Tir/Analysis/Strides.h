//===- Strides.h - What the layout of a memref shows ------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_STRIDES_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_STRIDES_H

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::tir {

/// Whether no two elements of any buffer of `type` share memory.
bool showsDistinctElements(MemRefType type);

/// Whether that can be so for a buffer of this type. A function that writes
/// such an argument takes it for granted, and its entry point tests it.
bool mayHaveDistinctElements(Type buffer);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_STRIDES_H
