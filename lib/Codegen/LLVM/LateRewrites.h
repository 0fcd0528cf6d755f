//===- LateRewrites.h - Just before LLVM's back end -------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_LLVM_LATEREWRITES_H
#define TIR_LIB_CODEGEN_LLVM_LATEREWRITES_H

#include "llvm/IR/PassManager.h"

namespace mlir::tir {

/// Rewrites what the back end would compile wrongly or badly.
void applyLateRewrites(llvm::Function &function,
                       llvm::FunctionAnalysisManager &analyses);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_LLVM_LATEREWRITES_H
