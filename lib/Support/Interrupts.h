//===- Interrupts.h - Compiling while the host goes on ----------*- C++ -*-===//

#ifndef TIR_LIB_SUPPORT_INTERRUPTS_H
#define TIR_LIB_SUPPORT_INTERRUPTS_H

#include <atomic>

namespace mlir::tir {

/// Marks the work of a thread that compiles beside a host, which may fork or
/// lose interest in the result. LLVM has locks for the whole process, and a
/// child would wait for ever for one that this thread held. So `fork` waits
/// until each such thread is at a checkpoint.
class InterruptibleScope {
public:
  explicit InterruptibleScope(const std::atomic<bool> &isAbandoned);
  InterruptibleScope(const InterruptibleScope &) = delete;
  InterruptibleScope &operator=(const InterruptibleScope &) = delete;
  ~InterruptibleScope();
};

/// Lets a waiting `fork` go first, so the caller must hold no lock that is the
/// whole process's. Returns whether the work has been abandoned, which it then
/// stays. The caller may give up with no diagnostic.
bool checkpoint();

} // namespace mlir::tir

#endif // TIR_LIB_SUPPORT_INTERRUPTS_H
