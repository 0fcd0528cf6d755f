//===- Crash.h - Turning a crash into a message -----------------*- C++ -*-===//

#ifndef TIR_TOOLS_COMMON_CRASH_H
#define TIR_TOOLS_COMMON_CRASH_H

namespace mlir::tir {

inline constexpr const char *kWhileCompiling =
    "stopped the compiler. This is a bug: please report it, with the input";

/// From now on a fatal signal or an error in LLVM prints its cause and
/// `advice`, and exits with status 1. Unchecked programs can crash in ways that
/// no analysis sees, as by dividing by zero or by an index that they load.
/// `advice` must outlive the process.
void exitOnCrash(const char *advice);

} // namespace mlir::tir

#endif // TIR_TOOLS_COMMON_CRASH_H
