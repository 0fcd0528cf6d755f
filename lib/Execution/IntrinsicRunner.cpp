//===- IntrinsicRunner.cpp - Running an intrinsic to test it --------------===//

#include "IntrinsicRunner.h"

#include "Executable.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/InitAll.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Errno.h"

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <mutex>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tir;

static constexpr unsigned kSecondsToPrepare = 120, kSecondsToRun = 10;

namespace {
/// In memory that the child shares with its parent.
struct ChildReport {
  void say(StringRef words) {
    *llvm::copy(words.take_front(sizeof(text) - 1), text) = 0;
  }

  IntrinsicVerdict::Kind kind = IntrinsicVerdict::NotRun;
  volatile bool isInImplementation = false;
  char text[2048] = {};
};
} // namespace

//===----------------------------------------------------------------------===//
// In the child
//===----------------------------------------------------------------------===//

/// The outermost loop of `function`, or null.
static ForOp findNest(func::FuncOp function) {
  ForOp nest;
  function.walk<WalkOrder::PreOrder>([&](ForOp loop) {
    nest = loop;
    return WalkResult::interrupt();
  });
  return nest;
}

/// A module with a serial copy of `description`, whose tiles have margins.
static OwningOpRef<ModuleOp> embedTiles(func::FuncOp description) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(description.getLoc());
  func::FuncOp copy = description.clone();
  module->push_back(copy);
  copy.setPublic();
  copy->setDiscardableAttrs(DictionaryAttr::get(copy.getContext()));
  copy.walk([](ForOp loop) {
    loop.removeThreadAttr();
    loop->removeAttr(kAnnotationsAttr);
    loop.setKind(LoopKind::Serial);
  });
  for (Value tile : copy.getArguments()) {
    auto type = cast<MemRefType>(tile.getType());
    tile.setType(MemRefType::get(
        llvm::map_to_vector(type.getShape(),
                            [](int64_t size) { return size + kTileMargin; }),
        type.getElementType()));
    for (Operation *user : llvm::to_vector(tile.getUsers()))
      if (auto access = dyn_cast<IndexedOpInterface>(user);
          access && getBufferOperand(user))
        access.setExprs(
            llvm::map_to_vector(access.getExprs(), [](const IndexExpr &index) {
              return index + kTileMargin;
            }));
  }
  copy.setType(FunctionType::get(copy.getContext(),
                                 copy.front().getArgumentTypes(), {}));
  return module;
}

static void runInOneThread(ForOp nest) {
  ImplicitLocOpBuilder b(nest.getLoc(), nest);
  auto thread = ForOp::create(b, "thread", 1);
  thread.setKind(LoopKind::Bound);
  thread.setThread("threadIdx.x");
  nest->moveBefore(thread.getBody(), thread.getBody()->begin());
}

/// Calls `code` on copies that end where the memory does, so that even a read
/// past a tile shows.
static std::string callAtPageEnds(const Executable &code,
                                  ArrayRef<Array> arrays) {
  size_t page = sysconf(_SC_PAGESIZE);
  SmallVector<ArrayView> views;
  SmallVector<std::pair<void *, size_t>> mappings;
  for (const Array &array : arrays) {
    size_t room = llvm::alignTo(array.getNumBytes(), page);
    auto *start = static_cast<char *>(mmap(nullptr, room + 2 * page, PROT_NONE,
                                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (start == MAP_FAILED ||
        mprotect(start + page, room, PROT_READ | PROT_WRITE) != 0)
      _exit(0);
    mappings.emplace_back(start, room + 2 * page);
    views.push_back(
        {start + page + room - array.getNumBytes(), array.getShape()});
    std::memcpy(views.back().data, array.getData(), array.getNumBytes());
  }
  std::string failure = toString(code.call(views).takeError());
  for (auto [array, view] : llvm::zip_equal(arrays, views))
    std::memcpy(array.getData(), view.data, array.getNumBytes());
  for (auto [start, size] : mappings)
    munmap(start, size);
  return failure;
}

static void compareInChild(StringRef source, Target target,
                           const TileTrials &trials, ChildReport &report) {
  // It has no runner, and no threads, which a child would lack.
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  // Even a warning: it says that the loops run in the implementation's place.
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    report.say(diagnostic.str());
    _exit(0);
  });
  Outcome<Intrinsic> intrinsic =
      Intrinsic::parse(source, UnknownLoc::get(&context));
  if (intrinsic.isRefused())
    return report.say(intrinsic.getRefusal().getMessage().text);
  OwningOpRef<ModuleOp> module = embedTiles(intrinsic->description);
  auto function = cast<func::FuncOp>(module->front());
  ForOp nest = findNest(function);
  if (!nest)
    return report.say("its description must be one nest of loops");

  CompileOptions options;
  options.plainLoops = options.sanitize = true;
  auto described = Executable::compileAll(function, options);
  Builder builder(&context);
  nest->setAttr(kAnnotationsAttr,
                builder.getDictionaryAttr(builder.getNamedAttr(
                    Intrinsic::kKey, builder.getStringAttr(source))));
  if (target != Target::Cpu)
    runInOneThread(nest);
  options = {};
  options.target = target;
  options.checkUnproved = false;
  auto implemented = Executable::compileAll(function, options);
  if (failed(described) || failed(implemented))
    return;

  auto callDescription = [&](ArrayRef<Array> arrays) {
    return toString(described->front().call(arrays).takeError());
  };
  auto callImplementation = [&](ArrayRef<Array> arrays) {
    alarm(kSecondsToRun);
    report.isInImplementation = true;
    std::string failure = callAtPageEnds(implemented->front(), arrays);
    report.isInImplementation = false;
    alarm(kSecondsToPrepare);
    return failure;
  };
  std::optional<std::string> found = findCounterexample(
      intrinsic->description, callDescription, callImplementation, trials);
  report.say(found.value_or("its description fails on all the data"));
  if (found)
    report.kind =
        found->empty() ? IntrinsicVerdict::Agrees : IntrinsicVerdict::Differs;
}

/// Keeps the child from the handlers and the output of its parent.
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
  // It is the first to run, and no other does then.
  std::atexit([] { _exit(1); });
  llvm::remove_fatal_error_handler();
  llvm::install_fatal_error_handler(
      [](void *data, const char *reason, bool) {
        static_cast<ChildReport *>(data)->say(
            StringRef(reason).split('\n').first);
        _exit(1);
      },
      &report);
  alarm(kSecondsToPrepare);
}

//===----------------------------------------------------------------------===//
// In the parent
//===----------------------------------------------------------------------===//

static IntrinsicVerdict judgeEnd(const ChildReport &report, int status) {
  int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  // An instruction that this CPU lacks, or an end from outside.
  bool isNoFault = llvm::is_contained(
      {SIGILL, SIGINT, SIGTERM, SIGKILL, SIGHUP, SIGQUIT}, signal);
  if (!report.isInImplementation || isNoFault)
    return {report.kind,
            signal && !*report.text ? strsignal(signal) : report.text};
  if (signal == SIGALRM)
    return {IntrinsicVerdict::Differs, "the implementation does not end in " +
                                           std::to_string(kSecondsToRun) +
                                           " seconds"};
  std::string how = signal ? strsignal(signal) : "exit";
  return {IntrinsicVerdict::Differs,
          "the implementation ends the process (" + how + ")" +
              (signal == SIGSEGV ? ", as an access outside a tile does" : "")};
}

static IntrinsicVerdict runOnTarget(StringRef source, Target target,
                                    const TileTrials &trials) {
  void *shared = mmap(nullptr, sizeof(ChildReport), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED)
    return {IntrinsicVerdict::NotRun, llvm::sys::StrError()};
  auto *report = new (shared) ChildReport();
  pid_t child = fork();
  if (child == 0) {
    detachChild(*report);
    compareInChild(source, target, trials, *report);
    _exit(0);
  }
  int status = 0;
  if (child < 0)
    report->say("cannot start a process: " + llvm::sys::StrError());
  else
    llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  IntrinsicVerdict verdict = judgeEnd(*report, status);
  munmap(shared, sizeof(ChildReport));
  return verdict;
}

IntrinsicVerdict tir::runIntrinsic(StringRef source, const TileTrials &trials) {
  IntrinsicVerdict onCpu = runOnTarget(source, Target::Cpu, trials);
  if (onCpu.kind != IntrinsicVerdict::NotRun)
    return onCpu;
  IntrinsicVerdict emulated = runOnTarget(source, Target::CudaEmu, trials);
  return emulated.kind == IntrinsicVerdict::NotRun ? onCpu : emulated;
}

namespace {
struct ChildRunner : IntrinsicRunner {
  explicit ChildRunner(Dialect *dialect) : IntrinsicRunner(dialect) {}

  IntrinsicVerdict run(StringRef source) const override {
    // No other verdict is kept: a library that is missing may yet be loaded.
    static std::mutex mutex;
    static llvm::StringSet<> agreeing;
    if (std::lock_guard lock(mutex); agreeing.contains(source))
      return {IntrinsicVerdict::Agrees, ""};
    IntrinsicVerdict verdict = runIntrinsic(source);
    if (std::lock_guard lock(mutex); verdict.kind == IntrinsicVerdict::Agrees)
      agreeing.insert(source);
    return verdict;
  }
};
} // namespace

void tir::registerIntrinsicRunner(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *, TirDialect *dialect) {
    dialect->addInterfaces<ChildRunner>();
  });
}
