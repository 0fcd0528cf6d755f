//===- Child.h - Work that may crash, in a process of its own ---*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_CHILD_H
#define TIR_LIB_SUPPORT_CHILD_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir::tir {

/// What a child has said by the time that it ends, in whatever way.
struct ChildReport {
  void say(llvm::StringRef words);

  /// The child's to set, as it gets on.
  volatile int stage = 0;
  /// Also takes the reason of a fatal error in LLVM.
  char text[2048] = {};
  /// That ended the child, or 0.
  int signal = 0;
};

/// Runs `work` in a fork of this process, and waits for that. The child has
/// none of the parent's threads or handlers, and no input or output.
llvm::Expected<ChildReport>
runInChild(llvm::function_ref<void(ChildReport &)> work);

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_CHILD_H
