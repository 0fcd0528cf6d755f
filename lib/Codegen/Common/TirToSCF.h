//===- TirToSCF.h - Lowering tir to scf, memref and arith -------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_TIRTOSCF_H
#define TIR_LIB_CODEGEN_COMMON_TIRTOSCF_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/PatternMatch.h"

namespace mlir::tir {

/// What --tir-to-scf does, once there are no blocks and no temporaries.
void lowerToSCF(Operation *root);

/// Gives `check` only values of types that the LLVM conversion leaves alone:
/// `i64`, `f64`, and vectors of `i64`.
void widenValues(IRRewriter &rewriter, CheckOp check);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_TIRTOSCF_H
