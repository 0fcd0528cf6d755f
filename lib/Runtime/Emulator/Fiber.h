//===- Fiber.h - A stack to run on, and to leave --------------------------===//

#ifndef TIR_LIB_RUNTIME_EMULATOR_FIBER_H
#define TIR_LIB_RUNTIME_EMULATOR_FIBER_H

#include <csetjmp>
#include <cstddef>

namespace tir_runtime::emulator {

/// A place that a thread of the host has left, and may go back to.
class Fiber {
public:
  /// Leaves this for `next`. Returns when another switches to this.
  void switchTo(Fiber &next);

  /// Leaves this for `body`, which runs on `stack` and must not return.
  void start(void (*body)(), char *stack, size_t stackBytes);

private:
  jmp_buf place;
};

} // namespace tir_runtime::emulator

#endif // TIR_LIB_RUNTIME_EMULATOR_FIBER_H
