//===- Crash.cpp - Turning a crash into a message -------------------------===//

#include "Crash.h"

#include "llvm/Support/ErrorHandling.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <unistd.h>

static std::atomic<const char *> currentAdvice;

[[noreturn]] static void stop(const char *cause) {
  // Of threads that crash together, one speaks.
  static std::atomic_flag isStopping = ATOMIC_FLAG_INIT;
  while (isStopping.test_and_set())
    pause();
  for (const char *text : {"error: ", cause, " ", currentAdvice.load(), "\n"})
    (void)!write(STDERR_FILENO, text, std::strlen(text));
  _exit(1);
}

static void onSignal(int number) {
  switch (number) {
  case SIGFPE:
    stop("an integer division by zero or overflow");
  case SIGSEGV:
  case SIGBUS:
    stop("a bad memory access or a stack overflow");
  default:
    stop("a trap");
  }
}

static void onError(void *, const char *reason, bool) { stop(reason); }

void mlir::tir::exitOnCrash(const char *advice) {
  if (currentAdvice.exchange(advice))
    return;
  // The handler needs a stack of its own in case the main one is used up.
  static char spare[1 << 16];
  stack_t stack = {};
  stack.ss_sp = spare;
  stack.ss_size = sizeof(spare);
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_handler = onSignal;
  action.sa_flags = SA_ONSTACK;
  for (int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    sigaction(number, &action, nullptr);
  // These then show up as errors from write.
  for (int number : {SIGPIPE, SIGXFSZ})
    std::signal(number, SIG_IGN);
  llvm::install_fatal_error_handler(onError);
  llvm::install_bad_alloc_error_handler(onError);
  llvm::install_out_of_memory_new_handler();
}
