//===- Quant.h - Quantized types and their casts ----------------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TOLINALG_QUANT_H
#define TIR_LIB_CONVERSION_TOLINALG_QUANT_H

#include "mlir/IR/Operation.h"

namespace mlir::tir {

/// Turns the casts of the `quant` dialect under `root` into linalg, and its
/// types into the integers that store them.
LogicalResult lowerQuant(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TOLINALG_QUANT_H
