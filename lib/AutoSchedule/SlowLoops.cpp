//===- SlowLoops.cpp - Remarks on what no schedule has sped up ------------===//

// These look only at the result, so they hold alike for the rules, a tuning
// record and a script.

#include "Report.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "Dialect/Tir/Analysis/PlainNest.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "Dialect/Tir/Utils/Stages.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Target/Gpu.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::tir;

/// Fewer runs than this cost less than a call does.
static constexpr double kFewRuns = 32;
/// What runs so many times less often than its neighbours does not show.
static constexpr double kMinorShare = 8;

/// The loops around `op`, the innermost first.
static SmallVector<ForOp> getLoopsAround(Operation *op) {
  SmallVector<ForOp> loops;
  while ((op = op->getParentOfType<ForOp>()))
    loops.push_back(cast<ForOp>(op));
  return loops;
}

static double estimateRuns(Operation *op) {
  constexpr int64_t kUnknownSize = 1024;
  double runs = 1;
  for (ForOp loop : getLoopsAround(op)) {
    IndexExpr extent = resolve(loop.getExtent()).mapLeaves([](const Atom &) {
      return IndexExpr(kUnknownSize);
    });
    int64_t count = extent.asConstant().value_or(0);
    runs *= static_cast<double>(
        count > 0 || loop.getExtent().asConstant() ? count : kUnknownSize);
  }
  return runs;
}

/// The block around `op`, or else `op`.
static Operation *getActor(Operation *op) {
  auto block = op->getParentOfType<BlockOp>();
  return block ? block : op;
}

/// Whether `actor` only packs a constant, which is done once.
static bool readsOnlyConstants(Operation *actor) {
  Accesses reads = collectAccesses(actor);
  llvm::erase_if(reads, std::mem_fn(&Access::isWrite));
  return !reads.empty() && llvm::all_of(reads, [](const Access &read) {
    return read.buffer && getArgumentAttr(read.buffer, kConstantAttr);
  });
}

static bool isStore(Operation *op) {
  OpOperand *buffer = getBufferOperand(op);
  return buffer && buffer->getOperandNumber() != 0;
}

static bool isNest(Operation *op) {
  return isa<ForOp, BlockOp, linalg::LinalgOp>(op);
}

/// Whether `op` is a long loop of upstream's that stores elements by itself.
/// Those that store indices come from the lowering of shapes.
static bool isStoringLoop(Operation *op) {
  auto loop = dyn_cast<LoopLikeOpInterface>(op);
  std::optional<APInt> count = loop ? loop.getStaticTripCount() : std::nullopt;
  return loop && (!count || count->roundToDouble() >= kFewRuns) &&
         llvm::any_of(op->getRegions().back().getOps(), [](Operation &inner) {
           return isStore(&inner) && !inner.getOperand(0).getType().isIndex();
         });
}

/// Whether `store` is in a block that reduces.
static bool isInReduction(Operation *store) {
  auto block = store->getParentOfType<BlockOp>();
  return block && llvm::is_contained(block.getReduces(), true);
}

namespace {
class SlowLoopFinder {
public:
  SlowLoopFinder(ModuleOp module, const Cpu &cpu, ArrayRef<func::FuncOp> fused)
      : schedule(module.getContext(), kScheduleRemarks),
        vectors(module.getContext(), kVectorRemarks),
        checks(module.getContext(), kCheckRemarks),
        gpu(module.getContext(), kGpuRemarks), fused(fused),
        isForGpu(module->hasAttr(Gpu::kAttrName)),
        vectorBytes(cpu.vectorBits / 8) {}

  void run(func::FuncOp function) {
    if (checks)
      function.walk([&](Operation *op) { reportCheck(op); });
    if (function->hasAttr(kKernelAttr))
      return reportNarrowLoops(function, /*isExplained=*/false);
    fusible = DenseSet<Block *>(llvm::from_range, getFusibleBlocks(function));
    function.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (!isNest(op) && !isStoringLoop(op))
        return WalkResult::advance();
      if (!isFallbackCopy(op))
        reportNarrowLoops(op, reportOutsideKernel(op, function));
      return WalkResult::skip();
    });
  }

  bool isWanted() const { return schedule || vectors || checks || gpu; }

private:
  void reportCheck(Operation *op) {
    auto loop = op->getParentOfType<LoopLikeOpInterface>();
    if (!isa<CheckOp, cf::AssertOp>(op) || !loop || isFallbackCopy(op))
      return;
    auto check = dyn_cast<CheckOp>(op);
    checks.missed(
        "CheckInLoop", op,
        Refusal(op->getLoc())
            << "the check \""
            << (check ? check.getMessage() : cast<cf::AssertOp>(op).getMsg())
            << "\" runs inside a loop: it is not proved, and "
            << (loop.isDefinedOutsideOfLoop(op->getOperand(0))
                    ? "the program has it there"
                    : "its condition is computed there"));
  }

  /// Why fusion has left the plain `block` where it is.
  std::string explainOverlap(BlockOp block) {
    Accesses accesses = collectAccesses(block);
    for (const Access &write : accesses)
      for (const Access &other : accesses)
        if (write.isWrite && write.buffer != other.buffer &&
            aliasing.mayAlias(write.buffer, other.buffer))
          return "it writes " + getBufferName(write.buffer) +
                 ", which may overlap " + getBufferName(other.buffer);
    return "it, or a block that it would be fused with, writes a buffer that "
           "may overlap another";
  }

  /// Returns whether it has said why `nest` has no schedule.
  bool reportOutsideKernel(Operation *nest, func::FuncOp function) {
    if (!schedule || hasScheduledLoop(nest))
      return false;
    PlainNest plain = matchPlainNest(nest);
    Operation *subject = nest;
    double runs = isa<ForOp, BlockOp>(nest) ? 0 : kFewRuns;
    nest->walk([&](Operation *op) {
      subject = isa<BlockOp>(op) && subject == nest ? op : subject;
      runs = getBufferOperand(op) ? std::max(runs, estimateRuns(op)) : runs;
    });
    bool wasOffered = llvm::is_contained(fused, function);
    // With no rules at work, such loops may well be the user's schedule.
    if (runs < kFewRuns ||
        (!wasOffered && !plain.block && isa<ForOp, BlockOp>(nest)))
      return false;
    std::string why;
    if (isa<linalg::LinalgOp>(nest))
      why = "it could not be imported as a block, so it gets upstream's loops";
    else if (!plain.block)
      why = describe(plain.obstacle) + " " + plain.complaint.str();
    else if (wasOffered && !fusible.contains(nest->getBlock()))
      why = "fusion does not look inside " + describe(nest->getParentOp());
    else if (wasOffered)
      why = explainOverlap(plain.block);
    else
      why = ("the rules leave @" + function.getName() +
             " alone, since it is written in tir or a script has changed it; "
             "ask for them with auto-schedule")
                .str();
    schedule.missed("OutsideKernel", nest,
                    refuse(subject) << "is outside any kernel: " << why);
    return true;
  }

  /// Whether `loop` gives its body the lanes of a CPU or the threads of a GPU.
  bool isWide(ForOp loop) const {
    if (getAnnotation(loop, Intrinsic::kKey))
      return true;
    return isForGpu ? loop.getThread().value_or("").starts_with("threadIdx")
                    : loop.getKind() == LoopKind::Vectorized;
  }

  bool isInWideLoop(Operation *op) const {
    return llvm::any_of(getLoopsAround(op),
                        [&](ForOp loop) { return isWide(loop); });
  }

  /// Whether `store` only joins the partial results of the lanes of a vector.
  bool joinsLanes(Operation *store) const {
    auto isPartial = [&](Operation *user) {
      return isStore(user) && isInReduction(user) && isInWideLoop(user);
    };
    std::optional<int64_t> length =
        resolve(store->getParentOfType<ForOp>().getExtent()).asConstant();
    return length && *length <= countLanes(store) && isInReduction(store) &&
           llvm::any_of(collectAccesses(getActor(store)), [&](auto &read) {
             return read.buffer &&
                    llvm::any_of(read.buffer.getUsers(), isPartial);
           });
  }

  int64_t countLanes(Operation *store) const {
    return vectorBytes /
           getStorageBytes(store->getOperand(0).getType()).value_or(1);
  }

  /// What keeps `loop` from being wide, or nothing if a schedule could do that.
  std::optional<Note> findHindrance(ForOp loop) {
    WorkLimit limit;
    if (isForGpu)
      return findThreadDependence(aliasing, loop);
    if (Dependence dependence = findCarriedDependence(aliasing, loop))
      return dependence;
    LoopKind kind = loop.getKind();
    loop.setKind(LoopKind::Vectorized);
    Outcome<> form = checkLoopForm(loop);
    loop.setKind(kind);
    // One with no note is only too long, which a split would mend.
    if (form.isRefused() && !form.getRefusal().getNotes().empty())
      return form.getRefusal().getNotes().front();
    return std::nullopt;
  }

  /// Why the lanes do not share the reduction that `loop` carries in `store`.
  /// Empty if it carries none.
  std::string explainReduction(Operation *store, ForOp loop) const {
    Access write = collectAccesses(store).front();
    if (llvm::any_of(write.indices,
                     [&](const IndexExpr &index) {
                       return index.uses(loop.getInductionVar());
                     }) ||
        llvm::none_of(collectAccesses(getActor(store)),
                      [](const Access &access) { return access.reduction; }))
      return "";
    std::optional<int64_t> length = resolve(loop.getExtent()).asConstant();
    if (length && *length < 2 * countLanes(store))
      return "it reduces " + std::to_string(*length) +
             " elements, which fill less than two vectors";
    return "it is a reduction, and no rfactor gives its lanes partial results";
  }

  void reportNarrowLoop(Operation *store, ForOp loop, bool isExplained) {
    std::optional<Note> hindrance = findHindrance(loop);
    if (isExplained && !hindrance)
      return;
    std::string why =
        hindrance && !isForGpu ? explainReduction(store, loop) : "";
    if (!hindrance)
      why = isForGpu
                ? "nothing forbids it, but its schedule binds no loop to "
                  "threadIdx"
                : "nothing forbids it, but its schedule vectorizes no loop";
    else if (why.empty())
      why = hindrance->text;
    Operation *actor = getActor(store);
    Refusal text =
        Refusal(actor->getLoc())
        << loop << (actor != store ? " of " + describe(actor) : "")
        << (isForGpu ? " is not spread over threads: " : " stays scalar: ")
        << why;
    if (isForGpu)
      gpu.missed("NoThreads", actor, text);
    else
      vectors.missed("ScalarLoop", actor, text);
  }

  /// `isExplained` says that a remark has told why `root` has no schedule.
  void reportNarrowLoops(Operation *root, bool isExplained) {
    if (!(isForGpu ? gpu : vectors))
      return;
    SmallVector<std::pair<Operation *, double>> stores;
    double most = 0;
    root->walk([&](Operation *op) {
      if (isStore(op) && !op->getParentOfType<InitOp>())
        most = std::max(most, stores.emplace_back(op, estimateRuns(op)).second);
    });
    // One remark for a loop, and one for a place: that of its busiest block.
    llvm::stable_sort(stores, [](const auto &lhs, const auto &rhs) {
      return lhs.second > rhs.second;
    });
    DenseSet<const void *> seen;
    for (auto [store, runs] : stores) {
      if (runs < kFewRuns || runs * kMinorShare <= most ||
          isa<VectorType>(store->getOperand(0).getType()) ||
          isInWideLoop(store) || joinsLanes(store) ||
          readsOnlyConstants(getActor(store)))
        continue;
      SmallVector<ForOp> loops = getLoopsAround(store);
      llvm::erase_if(loops,
                     [](ForOp loop) { return resolve(loop.getExtent()) == 1; });
      if (seen.insert(getActor(store)->getLoc().getAsOpaquePointer()).second &&
          seen.insert(loops.front().getOperation()).second)
        reportNarrowLoop(store, loops.front(), isExplained);
    }
  }

  Reporter schedule, vectors, checks, gpu;
  ArrayRef<func::FuncOp> fused;
  bool isForGpu;
  int64_t vectorBytes;
  /// Of the function at hand.
  DenseSet<Block *> fusible;
  Aliasing aliasing;
};
} // namespace

void tir::reportSlowLoops(ModuleOp module, const Cpu &cpu,
                          ArrayRef<func::FuncOp> fused) {
  SlowLoopFinder finder(module, cpu, fused);
  if (finder.isWanted())
    for (auto function : module.getOps<func::FuncOp>())
      finder.run(function);
}
