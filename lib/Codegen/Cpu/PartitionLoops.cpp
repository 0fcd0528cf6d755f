//===- PartitionLoops.cpp - Taking guards out of hot loops ----------------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/Common/Blocks.h"
#include "Codegen/Common/Checks/Overflow.h"
#include "Codegen/Common/Loops.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "VectorLoops.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tir {
#define GEN_PASS_DEF_PARTITIONLOOPSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Each version costs compile time. A body larger than this is not copied, and
/// a tile that is cut short in this many ways gets no further versions.
static constexpr size_t kMaxCopiedOps = 1000;
static constexpr unsigned kMaxTailDepth = 2;

/// Whether `loop` steps over a vectorized loop in `guard`. It can then take the
/// tail itself, and the loops around it need no second version.
static bool stepsOverLanes(ForOp loop, const Condition &guard) {
  return loop.getKind() == LoopKind::Serial &&
         loop->getParentOfType<FunctionOpInterface>()->hasAttr(kKernelAttr) &&
         guard.expr.anyValue([&](Value value) {
           ForOp inner = ForOp::getOwner(value);
           return inner && inner.getKind() != LoopKind::Serial &&
                  loop->isProperAncestor(inner);
         });
}

/// What must hold at the top of `loop`'s body for `guard` to need no test in
/// the rest of the iteration, if `loop` is the place to ask.
static std::optional<Condition> getSteadyCondition(const Condition &guard,
                                                   ForOp loop) {
  Value variable = loop.getInductionVar();
  auto isInner = [&](Value value) {
    return value != variable && isDefinedIn(value, loop.getBody());
  };
  auto isOutsideTile = [&](Value value) {
    ForOp owner = ForOp::getOwner(value);
    return isInner(value) &&
           (!owner || !isTileLoop(owner) || stepsOverLanes(owner, guard));
  };
  if (!guard.expr.uses(variable) || guard.expr.anyValue(isOutsideTile))
    return std::nullopt;

  // A guard on the loop alone matters only where iterations are short.
  bool isOnTile = guard.expr.anyValue(isInner);
  if (!isOnTile && (!isHotLoop(loop) ||
                    guard.expr.getCoefficient(Atom::variable(variable)) == 0))
    return std::nullopt;
  // An equality, as for an init, holds in one iteration: keep that one apart.
  if (guard.isEquality) {
    for (const Condition &opposite : guard.negate())
      if (!isOnTile && decide(opposite) != false)
        return opposite;
    return std::nullopt;
  }
  IndexExpr least = getExtreme(guard.expr, /*greatest=*/false, isInner);
  if (!least.isValid() || decide({least}).has_value())
    return std::nullopt;
  return Condition{least};
}

/// The distinct steady conditions of the guards in `loop`.
static SmallVector<Condition> getSteadyConditions(ForOp loop) {
  SmallVector<Condition> conditions;
  loop.walk([&](IfOp branch) {
    for (const Condition &guard : branch.getConditions()) {
      std::optional<Condition> steady = getSteadyCondition(guard, loop);
      if (!steady)
        continue;
      auto *like = llvm::find_if(conditions, [&](const Condition &other) {
        return (other.expr - steady->expr).asConstant().has_value();
      });
      if (like == conditions.end())
        conditions.push_back(*steady);
      else if (steady->expr.getOffset() < like->expr.getOffset())
        *like = *steady;
    }
  });
  return conditions;
}

static void addVersionsIn(Block *body, unsigned tailDepth);

/// Turns `body` into `if (conditions) { body } else { body }`.
static void addVersions(Block *body, ArrayRef<Condition> conditions,
                        Value variable, unsigned tailDepth) {
  if (conditions.empty() || tailDepth >= kMaxTailDepth ||
      countOps(body->getParentOp()) > kMaxCopiedOps)
    return addVersionsIn(body, tailDepth);
  // Conditions that are linear in the loop become its bounds, all at once.
  // Those of fused loops stay branches, and each is a dimension with its own
  // tail.
  bool areLinear = llvm::all_of(conditions, [&](const Condition &condition) {
    return condition.expr.getCoefficient(Atom::variable(variable)) != 0;
  });
  size_t count = areLinear ? conditions.size() : 1;
  IfOp branch = wrapBody(body, conditions.take_front(count), /*withElse=*/true);
  IRMapping mapping;
  cloneBody(branch.getThenBlock(), branch.getElseBlock(), mapping);
  for (Block *version : {branch.getThenBlock(), branch.getElseBlock()}) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*version)))
      simplifyGuards(op, /*useSolver=*/true);
    addVersions(version, conditions.drop_front(count), variable,
                tailDepth + (version == branch.getElseBlock()));
  }
}

static void addVersionsIn(Block *body, unsigned tailDepth) {
  body->walk<WalkOrder::PreOrder>([&](ForOp loop) {
    if (loop.getKind() == LoopKind::Vectorized ||
        loop.getKind() == LoopKind::Unrolled)
      return WalkResult::advance();
    addVersions(loop.getBody(), getSteadyConditions(loop),
                loop.getInductionVar(), tailDepth);
    return WalkResult::skip();
  });
}

int64_t tir::countLanes(ForOp loop, unsigned vectorBits) {
  int64_t bytes = 1;
  loop.walk([&](Operation *op) {
    if (OpOperand *buffer = getBufferOperand(op))
      bytes = std::max(
          bytes,
          getStorageBytes(getElementTypeOrSelf(buffer->get())).value_or(1));
  });
  return std::max<int64_t>(vectorBits / 8 / bytes, 1);
}

void tir::stripMineVectorLoops(Operation *root, unsigned vectorBits) {
  root->walk([&](ForOp loop) {
    IndexExpr extent = loop.getExtent();
    if (loop.getKind() != LoopKind::Vectorized || extent.asConstant())
      return;
    int64_t lanes = countLanes(loop, vectorBits);
    OpBuilder builder(loop);
    auto outer = ForOp::create(builder, loop.getLoc(), loop.getLoopName(),
                               extent.ceilDiv(lanes));
    builder.setInsertionPointToStart(outer.getBody());
    auto inner = ForOp::create(builder, loop.getLoc(), "lane", lanes,
                               LoopKind::Vectorized);
    IndexExpr index = IndexExpr(outer.getInductionVar()) * lanes +
                      IndexExpr(inner.getInductionVar());
    inlineBody(loop.getBody(), inner.getBody()->getTerminator());
    replaceVariable(loop.getInductionVar(), index);
    wrapBody(inner.getBody(), Condition::less(index, extent));
    loop.erase();
  });
}

/// If the loop around `lanes` runs nothing but them, guards its body by whether
/// any lane is on. That then ends the loop at the last vector that has one.
static bool skipEmptyVectors(ForOp lanes) {
  auto isAlone = [](Operation *op) {
    return llvm::hasSingleElement(op->getBlock()->without_terminator());
  };
  auto loop = dyn_cast<ForOp>(lanes->getParentOp());
  auto mask = dyn_cast<IfOp>(lanes.getBody()->front());
  if (lanes.getKind() != LoopKind::Vectorized || !loop ||
      loop.getKind() != LoopKind::Serial || !mask || mask.getElseBlock() ||
      !isAlone(lanes) || !isAlone(mask))
    return false;
  SmallVector<Condition> needed;
  for (const Condition &guard : mask.getConditions()) {
    auto isLane = [&](Value value) { return value == lanes.getInductionVar(); };
    IndexExpr rest = guard.expr.selectTerms(
        [&](const Term &term) { return !term.atom.isLeaf(); });
    IndexExpr most = getExtreme(guard.expr, /*greatest=*/true, isLane);
    if (!guard.isEquality && !rest.anyValue(isLane) && most.isValid() &&
        most.uses(loop.getInductionVar()))
      needed.push_back({toStorable(most, loop)});
  }
  if (!needed.empty())
    wrapBody(loop.getBody(), needed);
  return !needed.empty();
}

/// Whether `loop` reads a copy that its kernel makes in each call.
static bool readsCopy(ForOp loop) {
  Accesses accesses = collectAccesses(loop);
  return llvm::any_of(accesses, [&](const Access &read) {
    return read.buffer.getDefiningOp<AllocBufferOp>() &&
           llvm::none_of(accesses, [&](const Access &write) {
             return write.isWrite && write.buffer == read.buffer;
           });
  });
}

/// In a kernel's last tile of a dynamic number of rows, each step of a long
/// reduction would test each row. Replaces such a `loop` by a version for each
/// number, and returns whether it has.
static bool unswitchRows(ForOp loop) {
  constexpr int64_t kLeastSteps = 128, kMostRows = 8;
  auto rows = dyn_cast<ForOp>(loop.getBody()->front());
  IfOp branch = rows ? getOnlyBranch(rows.getBody()) : nullptr;
  if (!branch || rows.getKind() != LoopKind::Unrolled ||
      loop.getKind() != LoopKind::Serial || branch.getElseBlock() ||
      !llvm::hasSingleElement(loop.getBody()->without_terminator()) ||
      loop.getExtent().asConstant().value_or(0) < kLeastSteps ||
      !loop->getParentOfType<FunctionOpInterface>()->hasAttr(kKernelAttr))
    return false;
  int64_t most = rows.getExtent().asConstant().value_or(0);
  SmallVector<Condition> guards = branch.getConditions();
  // Beside packing an operand, the tests cost too little to be worth the code.
  if (guards.size() != 1 || guards[0].isEquality || most < 1 ||
      most > kMostRows || readsCopy(loop))
    return false;
  IndexExpr present = guards[0].expr + IndexExpr(rows.getInductionVar()) + 1;
  if (present.asConstant() || present.anyValue([&](Value value) {
        return isDefinedIn(value, loop.getBody());
      }))
    return false;

  inlineBody(branch.getThenBlock(), branch);
  branch.erase();
  OpBuilder builder(loop);
  for (int64_t count = most; count > 0; --count) {
    auto version = IfOp::create(builder, loop.getLoc(),
                                Condition::lessEqual(count, present),
                                /*withElse=*/true);
    rows.setExprs(IndexExpr(count));
    builder.setInsertionPointToStart(version.getThenBlock());
    builder.clone(*loop);
    builder.setInsertionPointToStart(version.getElseBlock());
  }
  Operation *first = loop->getPrevNode();
  loop.erase();
  simplifyGuards(first, /*useSolver=*/true);
  return true;
}

/// In a tile of a kernel, makes a guard of a choice by indices, as between an
/// element and its padding. Whole tiles then lose it, and can be transposed.
static void guardChoice(scf::IfOp choice) {
  auto lanes = choice->getParentOfType<ForOp>();
  auto rows = lanes ? dyn_cast<ForOp>(lanes->getParentOp()) : nullptr;
  Block *body = choice->getBlock();
  if (!rows || rows.getKind() != LoopKind::Unrolled ||
      lanes.getKind() != LoopKind::Vectorized || choice.getNumResults() != 1 ||
      !isa<YieldOp>(body->back()) ||
      llvm::count_if(
          *body, [](Operation &op) { return op.getNumRegions() != 0; }) != 1 ||
      !rows->getParentOfType<FunctionOpInterface>()->hasAttr(kKernelAttr))
    return;
  Domain inner = Domain::of(choice.thenYield());
  inner.guards.pop_back_n(Domain::of(choice).guards.size());
  if (inner.uncertain == &choice.getThenRegion() || inner.guards.empty() ||
      !llvm::all_of(inner.guards,
                    [](const Condition &each) { return isRobust(each.expr); }))
    return;
  for (Condition &guard : inner.guards)
    guard.expr = toStorable(guard.expr, choice);

  OpBuilder builder(choice);
  auto branch =
      IfOp::create(builder, choice.getLoc(), inner.guards, /*withElse=*/true);
  auto rest = llvm::make_range(std::next(choice->getIterator()),
                               body->back().getIterator());
  for (auto [from, to] :
       {std::pair(choice.thenBlock(), branch.getThenBlock()),
        std::pair(choice.elseBlock(), branch.getElseBlock())}) {
    inlineBody(from, to->getTerminator());
    IRMapping mapping;
    mapping.map(choice.getResult(0), from->back().getOperand(0));
    builder.setInsertionPoint(to->getTerminator());
    for (Operation &op : rest)
      builder.clone(op, mapping);
  }
  while (body->back().getPrevNode() != branch)
    body->back().getPrevNode()->erase();
}

namespace {
struct PartitionLoops : tir::impl::PartitionLoopsPassBase<PartitionLoops> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<Cpu> cpu = Cpu::of(module);
    if (failed(cpu))
      return signalPassFailure();
    lowerBlocks(module);
    SmallVector<scf::IfOp> choices;
    module.walk([&](scf::IfOp choice) { choices.push_back(choice); });
    llvm::for_each(choices, guardChoice);
    // First, while the function's checks still speak of the same values.
    simplifyGuards(module, /*useSolver=*/true);
    boundIndices(module);
    stripMineVectorLoops(module, cpu->vectorBits);
    simplifyGuards(module, /*useSolver=*/true);
    hoistLooplessGuards(module);
    addVersionsIn(module.getBody(), /*tailDepth=*/0);
    // The first round makes the loops over the tails, whose bounds the second
    // round can then use.
    for (int round = 0; round < 2; ++round) {
      splitAtGuards(module);
      simplifyGuards(module, /*useSolver=*/true);
    }
    SmallVector<ForOp> loops;
    module.walk([&](ForOp loop) { loops.push_back(loop); });
    if (llvm::count_if(loops, skipEmptyVectors) > 0)
      splitAtGuards(module);
    module.walk<WalkOrder::PreOrder>([](ForOp loop) {
      return unswitchRows(loop) ? WalkResult::skip() : WalkResult::advance();
    });
    markSpareLanes(module);
  }
};
} // namespace
