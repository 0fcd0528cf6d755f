//===- Profile.h - What a profiled program expects of its host --*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_CPU_PROFILE_H
#define TIR_LIB_CODEGEN_CPU_PROFILE_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

/// `int64_t (int64_t kernel, int64_t start)`, which returns the time. Unless
/// `kernel` is negative, a call of that kernel ran from the time `start` to
/// now.
inline constexpr llvm::StringLiteral kProfileFunction = "_tir_profile";

/// The negative `kernel`s. The first only asks for the time. With the second,
/// `start` is one of the dynamic sizes and integers of the call that follows.
inline constexpr int64_t kProfileStart = -1, kProfileSize = -2;

inline constexpr llvm::StringLiteral kProfiledAttr = "tir.profiled";

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_CPU_PROFILE_H
