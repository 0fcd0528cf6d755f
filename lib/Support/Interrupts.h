//===- Interrupts.h - Compiling while the host goes on ----------*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_INTERRUPTS_H
#define TIR_LIB_SUPPORT_INTERRUPTS_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace mlir::tir {

/// Marks the work of a thread that compiles beside a host, which may fork or
/// lose interest in the result. LLVM has locks for the whole process, and a
/// child would wait for ever for one that this thread held. So `fork` waits
/// until each such thread is at a checkpoint.
class InterruptibleScope {
public:
  /// Each checkpoint asks `isUnwanted`, which must outlive the scope.
  explicit InterruptibleScope(llvm::function_ref<bool()> isUnwanted);
  InterruptibleScope(const InterruptibleScope &) = delete;
  InterruptibleScope &operator=(const InterruptibleScope &) = delete;
  ~InterruptibleScope();
};

/// Lets a waiting `fork` go first, so the caller must hold no lock that is the
/// whole process's. Returns whether the result is no longer wanted, which then
/// stays so. The caller may give up with no diagnostic.
bool checkpoint();

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_INTERRUPTS_H
