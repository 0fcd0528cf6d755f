//===- Threads.cpp - Working without the GIL ------------------------------===//

#include "Threads.h"

#include "Runtime/Cuda/Cuda.h"
#include "Support/Interrupts.h"

#include <future>
#include <pthread.h>
#include <thread>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::python;
using namespace std::chrono_literals;

/// The `Unlocked` that live. The GIL guards it, which spares each call two
/// atomic operations.
static int unlockedThreads = 0;
/// Those of them that will never get the GIL back.
static std::atomic<int> parkedThreads = 0;
static std::atomic<int> runningJobs = 0;
static std::atomic<bool> isExiting = false;

void python::parkThread() {
  while (true)
    pause();
}

Unlocked::Unlocked() {
  ++unlockedThreads;
  state = PyEval_SaveThread();
}

Unlocked::~Unlocked() {
  try {
    PyEval_RestoreThread(state);
  } catch (abi::__forced_unwind &) {
    ++parkedThreads;
    parkThread();
  }
  --unlockedThreads;
}

//===----------------------------------------------------------------------===//
// Jobs
//===----------------------------------------------------------------------===//

namespace {
/// What the thread of a job shares with the one that waits for it.
struct JobState {
  void run() {
    auto isUnwanted = [&] { return isAbandoned || isExiting; };
    InterruptibleScope scope(isUnwanted);
    tir_runtime::cuda::getQueue() = queue;
    std::exchange(job, nullptr)([&](double now) { share = now; });
    done.set_value();
  }

  std::function<void(Progress)> job;
  tir_runtime::cuda::Queue queue = tir_runtime::cuda::getQueue();
  std::atomic<double> share = 0;
  std::atomic<bool> isAbandoned = false;
  std::promise<void> done;
};
} // namespace

/// `std::thread` cannot choose its stack, and the default may be small.
static bool startThread(std::shared_ptr<JobState> state) {
  using Owner = std::unique_ptr<std::shared_ptr<JobState>>;
  constexpr size_t kStackBytes = size_t(32) << 20;
  auto run = [](void *argument) -> void * {
    (*Owner(static_cast<Owner::pointer>(argument)))->run();
    --runningJobs;
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  auto *argument = new Owner::element_type(std::move(state));
  pthread_t thread;
  ++runningJobs;
  bool hasStarted = pthread_create(&thread, &attributes, run, argument) == 0;
  pthread_attr_destroy(&attributes);
  if (!hasStarted) {
    --runningJobs;
    delete argument;
  }
  return hasStarted;
}

void python::awaitJob(std::function<void(Progress)> job, nb::handle advance) {
  auto state = std::make_shared<JobState>();
  state->job = std::move(job);
  std::future<void> done = state->done.get_future();
  if (!startThread(state)) {
    Unlocked unlocked;
    state->run();
  }
  pid_t process = getpid();
  try {
    for (bool isDone = false; !isDone;) {
      {
        Unlocked unlocked;
        isDone = done.wait_for(50ms) == std::future_status::ready;
      }
      if (callPython(PyErr_CheckSignals) != 0)
        throw nb::python_error();
      if (advance)
        callPython([&] { return advance(state->share.load()); });
      if (!isDone && getpid() != process)
        throw std::runtime_error("the compilation stayed in the process that "
                                 "a signal handler has forked");
    }
  } catch (...) {
    state->isAbandoned = true;
    throw;
  }
}

void python::runInterruptibly(function_ref<void()> work) {
  std::optional<nb::python_error> interruption;
  auto isUnwanted = [&] {
    if (!interruption && callPython(PyErr_CheckSignals) != 0)
      interruption.emplace();
    return interruption.has_value();
  };
  {
    InterruptibleScope scope(isUnwanted);
    work();
  }
  if (interruption) {
    interruption->restore();
    throw nb::python_error();
  }
}

//===----------------------------------------------------------------------===//
// The end of the process
//===----------------------------------------------------------------------===//

/// The destructors of LLVM and of OpenMP must not run under a thread that still
/// uses them. If one is not done soon, the process ends without them.
static void awaitThreads(int status, void *) {
  isExiting = true;
  auto deadline = std::chrono::steady_clock::now() + 1s;
  while (unlockedThreads > parkedThreads || runningJobs > 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      std::fflush(nullptr);
      _exit(status);
    }
    std::this_thread::sleep_for(1ms);
  }
}

void python::watchThreads() {
  // The handler that is registered last runs first.
  Py_AtExit([] { on_exit(awaitThreads, nullptr); });
  pthread_atfork(nullptr, nullptr,
                 [] { unlockedThreads = parkedThreads = runningJobs = 0; });
  // The unwinding of a thread is no exception of C++'s, and so is null.
  nb::register_exception_translator(
      [](const std::exception_ptr &exception, void *) {
        if (!exception)
          parkThread();
        std::rethrow_exception(exception);
      });
}
