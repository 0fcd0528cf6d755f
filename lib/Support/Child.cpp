//===- Child.cpp - Work that may crash, in a process of its own -----------===//

#include "Child.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/thread.h"

#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir::tir;

void ChildReport::say(llvm::StringRef words) {
  *llvm::copy(words.take_front(sizeof(text) - 1), text) = 0;
}

static void detachChild(ChildReport &report) {
  for (int number = 1; number < NSIG; ++number)
    std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  rlimit noCore = {0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  int null = open("/dev/null", O_RDWR);
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    dup2(null, stream);
  // It runs first, so the parent's handlers do not.
  std::atexit([] { _exit(1); });
  std::set_terminate([] { _exit(1); });
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler(
      [](void *data, const char *reason, bool) {
        static_cast<ChildReport *>(data)->say(
            llvm::StringRef(reason).split('\n').first);
        _exit(1);
      },
      &report);
}

[[noreturn]] static void beChild(ChildReport &report,
                                 llvm::function_ref<void(ChildReport &)> work) {
  constexpr unsigned kStackBytes = 32 << 20;
  detachChild(report);
  // On this stack, an exception of the C++ library could find a handler of the
  // host's, and the child would go on as a second parent.
  llvm::thread(std::optional(kStackBytes), [&] {
    work(report);
    _exit(0);
  }).join();
  _exit(1);
}

llvm::Expected<ChildReport>
mlir::tir::runInChild(llvm::function_ref<void(ChildReport &)> work) {
  auto fail = [] {
    return llvm::createStringError("cannot start a process: " +
                                   llvm::sys::StrError());
  };
  void *shared = mmap(nullptr, sizeof(ChildReport), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return fail();
  llvm::scope_exit unmap([&] { munmap(shared, sizeof(ChildReport)); });
  auto *report = new (shared) ChildReport();
  pid_t child = fork();
  if (child < 0)
    return fail();
  if (child == 0)
    beChild(*report, work);
  int status = 0;
  llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  report->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  return *report;
}
