//===- LegalizeFloats.h - Float ops that upstream lowers badly --*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_LEGALIZEFLOATS_H
#define TIR_LIB_CODEGEN_COMMON_LEGALIZEFLOATS_H

#include "mlir/IR/Operation.h"

namespace mlir::tir {

/// The part of --tir-legalize-floats that calls nothing, and so suits a GPU.
void legalizeFloatOps(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_LEGALIZEFLOATS_H
