//===- Interrupts.cpp - Compiling while the host goes on ------------------===//

#include "Interrupts.h"

#include <pthread.h>

using namespace mlir::tir;

/// Threads that compile share it, and `fork` takes it alone.
static pthread_rwlock_t forkGate =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
/// Null outside a scope.
static thread_local llvm::function_ref<bool()> isWorkUnwanted;

// A thread may fork inside a scope of its own.
static void leaveGate() {
  if (isWorkUnwanted)
    pthread_rwlock_unlock(&forkGate);
}

static void enterGate() {
  if (isWorkUnwanted)
    pthread_rwlock_rdlock(&forkGate);
}

[[maybe_unused]] static const int kForkHandlers = pthread_atfork(
    [] {
      leaveGate();
      pthread_rwlock_wrlock(&forkGate);
    },
    [] {
      pthread_rwlock_unlock(&forkGate);
      enterGate();
    },
    [] {
      // Its owner has another id here, and those who waited for it are gone.
      forkGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
      enterGate();
    });

InterruptibleScope::InterruptibleScope(llvm::function_ref<bool()> isUnwanted) {
  isWorkUnwanted = isUnwanted;
  enterGate();
}

InterruptibleScope::~InterruptibleScope() {
  leaveGate();
  isWorkUnwanted = nullptr;
}

bool mlir::tir::checkpoint() {
  if (!isWorkUnwanted)
    return false;
  // The host may do anything to find out, so the thread is outside its scope.
  leaveGate();
  llvm::function_ref<bool()> ask = std::exchange(isWorkUnwanted, nullptr);
  bool isUnwanted = ask();
  isWorkUnwanted = ask;
  enterGate();
  return isUnwanted;
}
