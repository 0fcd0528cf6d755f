//===- Interrupts.cpp - Compiling while the host goes on ------------------===//

#include "Interrupts.h"

#include <pthread.h>

using namespace mlir::tir;

/// Threads that compile share it, and `fork` takes it alone.
static pthread_rwlock_t forkGate =
    PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
/// Null outside a scope.
static thread_local const std::atomic<bool> *abandonedFlag = nullptr;

// A thread may fork inside a scope of its own.
static void leaveGate() {
  if (abandonedFlag)
    pthread_rwlock_unlock(&forkGate);
}

static void enterGate() {
  if (abandonedFlag)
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

InterruptibleScope::InterruptibleScope(const std::atomic<bool> &isAbandoned) {
  abandonedFlag = &isAbandoned;
  enterGate();
}

InterruptibleScope::~InterruptibleScope() {
  leaveGate();
  abandonedFlag = nullptr;
}

bool mlir::tir::checkpoint() {
  leaveGate();
  enterGate();
  return abandonedFlag && *abandonedFlag;
}
