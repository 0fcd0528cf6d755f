//===- Threads.h - Working without the GIL ----------------------*- C++ -*-===//
//
// When Python exits, it ends a daemon thread where that next asks for the GIL,
// by unwinding its stack. Through our frames, that would abort the process, or
// release objects without the GIL. So such a thread is stopped for good
// instead, as Python itself does from 3.14 on.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_PYTHON_BINDINGS_THREADS_H
#define TIR_PYTHON_BINDINGS_THREADS_H

#include "OwnedContext.h"

#include "tir/Target/Object.h"

#include <cxxabi.h>

namespace mlir::tir::python {

[[noreturn]] void parkThread();

/// For `work` that runs Python code, which may let go of the GIL.
template <typename Work>
auto callPython(Work &&work) {
  try {
    return work();
  } catch (abi::__forced_unwind &) {
    parkThread();
  }
}

/// Lets go of the GIL while it lives.
class Unlocked {
public:
  Unlocked();
  Unlocked(const Unlocked &) = delete;
  Unlocked &operator=(const Unlocked &) = delete;
  ~Unlocked();

private:
  PyThreadState *state;
};

/// A module with its context, for a job to own.
struct OpenModule {
  static std::shared_ptr<OpenModule> of(const nb::bytes &contents) {
    auto own = std::make_shared<OpenModule>();
    own->module = own->owned->open(contents);
    return own;
  }

  std::shared_ptr<OwnedContext> owned = std::make_shared<OwnedContext>();
  OwningOpRef<ModuleOp> module;
};

void awaitJob(std::function<void(Progress)> job, nb::handle advance);

/// Runs `work` on a thread of its own, and returns its result. Meanwhile this
/// one handles signals, and tells `advance`, if given, how far it has got. If
/// either raises, so does this, at once, and `work` ends at its next
/// checkpoint. So it must own all that it uses, and no Python object.
template <typename Work>
auto runJob(Work work, nb::handle advance = {}) {
  struct Job {
    Work work;
    /// It may refer to what `work` owns, and so goes first.
    std::optional<std::invoke_result_t<Work &, Progress>> result;
  };
  auto job = std::make_shared<Job>(Job{std::move(work), std::nullopt});
  awaitJob(
      [job](Progress progress) { job->result.emplace(job->work(progress)); },
      advance);
  return std::move(*job->result);
}

/// For `work` that must keep the GIL: handles signals at its checkpoints, and
/// raises what they raised once it has given up.
void runInterruptibly(function_ref<void()> work);

/// Makes it safe to exit and to fork while other threads are at work here.
void watchThreads();

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_THREADS_H
