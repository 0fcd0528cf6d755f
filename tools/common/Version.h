//===- Version.h - What --version prints ------------------------*- C++ -*-===//

#ifndef TIR_TOOLS_COMMON_VERSION_H
#define TIR_TOOLS_COMMON_VERSION_H

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::tir {

inline void setVersionPrinter() {
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &stream) {
    stream << "tir-mlir " TIR_VERSION "\nMLIR " LLVM_VERSION_STRING "\n";
  });
}

} // namespace mlir::tir

#endif // TIR_TOOLS_COMMON_VERSION_H
