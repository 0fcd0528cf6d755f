//===- WidenSums.h - Reductions of f16 and bf16, kept in f32 ----*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_LINALGTOTIR_WIDENSUMS_H
#define TIR_LIB_CONVERSION_LINALGTOTIR_WIDENSUMS_H

#include "mlir/IR/Builders.h"

namespace mlir::tir {

/// Has each structured op in `root` that would round its accumulator to `f16`
/// or `bf16` at each step keep it in `f32`. A map after it rounds once.
void widenSums(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_LINALGTOTIR_WIDENSUMS_H
