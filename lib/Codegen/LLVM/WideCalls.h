//===- WideCalls.h - Entry points with very many slots ----------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_LLVM_WIDECALLS_H
#define TIR_LIB_CODEGEN_LLVM_WIDECALLS_H

#include "llvm/IR/PassManager.h"

namespace mlir::tir {

/// Passing more scalars than this is a wide call.
inline constexpr unsigned kMostNarrowScalars = 256;

/// On an entry point that makes a wide call.
inline constexpr llvm::StringLiteral kWideEntryAttr = "tir-wide-entry";

/// LLVM's time grows with the square, or worse, of the parameters of a function
/// and of the values that are live at once. This inlines the wide calls of each
/// marked entry point, but for their loops. It then reads each slot where it is
/// needed, and writes each result where it is made.
void dissolveWideCalls(llvm::Module &module,
                       llvm::FunctionAnalysisManager &analyses);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_LLVM_WIDECALLS_H
