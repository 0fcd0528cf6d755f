//===- IntrinsicRunner.cpp - Running an intrinsic to test it --------------===//

#include "IntrinsicRunner.h"

#include "Executable.h"
#include "Support/Child.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/InitAll.h"

#include "llvm/ADT/StringSet.h"

#include <csignal>
#include <cstring>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tir;

static constexpr unsigned kSecondsToPrepare = 120, kSecondsToRun = 10;

namespace {
/// The stage of a child is a kind of verdict, or else this.
constexpr int kInImplementation = -1;

/// For the child, which is the test.
struct AcceptingRunner : IntrinsicRunner {
  explicit AcceptingRunner(Dialect *dialect) : IntrinsicRunner(dialect) {}

  IntrinsicVerdict run(StringRef) const override {
    return {IntrinsicVerdict::Agrees, ""};
  }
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
  alarm(kSecondsToPrepare);
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.getOrLoadDialect<TirDialect>()->addInterfaces<AcceptingRunner>();
  // Even a warning: it says that the loops run in the implementation's place.
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    report.say(diagnostic.str());
    _exit(0);
  });
  Outcome<Intrinsic> intrinsic =
      Intrinsic::parse(source, UnknownLoc::get(&context));
  if (intrinsic.isRefused())
    return report.say(intrinsic.getRefusal().getMessage().text);
  for (Type tile : intrinsic->description.getArgumentTypes())
    if (isa<ComplexType>(getElementTypeOrSelf(tile)))
      return report.say("tiles of complex numbers cannot be compared");
  OwningOpRef<ModuleOp> module = embedTiles(intrinsic->description);
  auto function = cast<func::FuncOp>(module->front());
  ForOp nest = findNest(function);
  if (!nest)
    return report.say("its description must be one nest of loops");

  CompileOptions options;
  options.dropSchedules = true;
  options.sanitize = true;
  auto described = Executable::compile(function, options);
  Builder builder(&context);
  nest->setAttr(kAnnotationsAttr,
                builder.getDictionaryAttr(builder.getNamedAttr(
                    Intrinsic::kKey, builder.getStringAttr(source))));
  if (target != Target::Cpu)
    runInOneThread(nest);
  options = CompileOptions();
  options.target = target;
  options.checkUnproved = false;
  auto implemented = Executable::compile(function, options);
  if (failed(described) || failed(implemented))
    return;

  auto callDescription = [&](ArrayRef<Array> arrays) {
    return toString(described->front().call(arrays).takeError());
  };
  auto callImplementation = [&](ArrayRef<Array> arrays) {
    alarm(kSecondsToRun);
    report.stage = kInImplementation;
    std::string failure = callAtPageEnds(implemented->front(), arrays);
    report.stage = IntrinsicVerdict::NotRun;
    alarm(kSecondsToPrepare);
    return failure;
  };
  std::optional<std::string> found = findCounterexample(
      intrinsic->description, callDescription, callImplementation, trials);
  report.say(found.value_or("its description fails on all the data"));
  if (found)
    report.stage =
        found->empty() ? IntrinsicVerdict::Agrees : IntrinsicVerdict::Differs;
}

//===----------------------------------------------------------------------===//
// In the parent
//===----------------------------------------------------------------------===//

static IntrinsicVerdict runOnTarget(StringRef source, Target target,
                                    const TileTrials &trials) {
  llvm::Expected<ChildReport> report = runInChild(
      [&](ChildReport &own) { compareInChild(source, target, trials, own); });
  if (!report)
    return {IntrinsicVerdict::NotRun, toString(report.takeError())};
  int signal = report->signal, stage = report->stage;
  if (stage != kInImplementation)
    return {static_cast<IntrinsicVerdict::Kind>(stage),
            signal ? strsignal(signal) : report->text};
  // An instruction that this CPU lacks, or an end from outside.
  if (llvm::is_contained({SIGILL, SIGINT, SIGTERM, SIGKILL, SIGHUP, SIGQUIT},
                         signal))
    return {IntrinsicVerdict::NotRun, strsignal(signal)};
  if (signal == SIGALRM)
    return {IntrinsicVerdict::Differs, "the implementation does not end in " +
                                           std::to_string(kSecondsToRun) +
                                           " seconds"};
  std::string how = signal ? strsignal(signal) : "exit";
  return {IntrinsicVerdict::Differs,
          "the implementation ends the process (" + how + ")" +
              (signal == SIGSEGV ? ", as an access outside a tile does" : "")};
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
