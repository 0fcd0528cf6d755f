//===- Backends.h - LLVM's back ends ----------------------------*- C++ -*-===//

#ifndef TIR_LIB_TARGET_BACKENDS_H
#define TIR_LIB_TARGET_BACKENDS_H

#include "llvm/TargetParser/Triple.h"

namespace llvm {
class Target;
} // namespace llvm

namespace mlir::tir {

/// Sets up LLVM's targets. Null if LLVM was built without this one.
const llvm::Target *getTarget(const llvm::Triple &triple);

} // namespace mlir::tir

#endif // TIR_LIB_TARGET_BACKENDS_H
