//===- Advice.h - What to do about another project's dialect ----*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_ADVICE_H
#define TIR_LIB_SUPPORT_ADVICE_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

/// How to turn the ops of the dialect `name` into ones that the tools take.
llvm::StringRef getAdviceOnDialect(llvm::StringRef name);

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_ADVICE_H
