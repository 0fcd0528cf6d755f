//===- LongFunctions.h - Cutting up what LLVM is slow on --------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_LLVM_LONGFUNCTIONS_H
#define TIR_LIB_CODEGEN_LLVM_LONGFUNCTIONS_H

#include "llvm/IR/PassManager.h"

namespace mlir::tir {

/// Gives each loop nest of `function` a function of its own, and returns those.
llvm::SmallVector<llvm::Function *>
outlineNests(llvm::Function &function, llvm::FunctionAnalysisManager &analyses);

/// Does so for each function that has very many.
/// LLVM's time and memory grow with the square of the loops in one function.
void splitLongFunctions(llvm::Module &module,
                        llvm::FunctionAnalysisManager &analyses);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_LLVM_LONGFUNCTIONS_H
