//===- Fiber.cpp - A stack to run on, and to leave ------------------------===//

// `swapcontext` makes a system call each time, so it only starts a fiber. The
// build turns off _FORTIFY_SOURCE, which refuses a jump to another stack.

#include "Fiber.h"

#include <ucontext.h>

namespace tir_runtime::emulator {

void Fiber::switchTo(Fiber &next) {
  if (_setjmp(place) == 0)
    _longjmp(next.place, 1);
}

void Fiber::start(void (*body)(), char *stack, size_t stackBytes) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {};
  context.uc_stack.ss_sp = stack;
  context.uc_stack.ss_size = stackBytes;
  context.uc_link = nullptr;
  makecontext(&context, body, 0);
  if (_setjmp(place) == 0)
    setcontext(&context);
}

} // namespace tir_runtime::emulator
