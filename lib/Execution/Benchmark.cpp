//===- Benchmark.cpp - Timing a compiled function -------------------------===//

#include "Executable.h"

#include <chrono>

using namespace mlir;
using namespace mlir::tir;

static constexpr size_t kMinRuns = 3, kMaxRuns = 100'000;

llvm::Expected<Timing> tir::benchmark(const Executable &executable,
                                      ArrayRef<Array> arguments,
                                      ArrayRef<unsigned> written,
                                      double seconds) {
  llvm::Expected<std::vector<Array>> working = executable.copyIn(arguments);
  if (!working)
    return working.takeError();
  using Clock = std::chrono::steady_clock;
  auto end = Clock::now() + std::chrono::duration<double>(seconds);
  std::vector<double> times;
  while (times.size() < kMinRuns ||
         (times.size() < kMaxRuns && Clock::now() < end)) {
    // Updated in place again and again, values would drift to infinity or to
    // the denormals, which are slow.
    for (unsigned position : written)
      if (llvm::Error error =
              (*working)[position].copyFrom(arguments[position]))
        return error;
    llvm::Expected<double> time = executable.time(*working);
    if (!time)
      return time.takeError();
    times.push_back(*time);
  }
  llvm::sort(times);
  return Timing{times.front(), times[times.size() / 2],
                llvm::sum_of(times, 0.0) / static_cast<double>(times.size()),
                times.size()};
}
