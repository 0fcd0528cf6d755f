//===- Access.cpp - What ops read and write, and when ---------------------===//

#include "tir/Dialect/Tir/Analysis/Access.h"

#include "IndexValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

static bool isCheck(Operation *op) {
  return isa<CheckOp, AssumeOp, cf::AssertOp>(op);
}

//===----------------------------------------------------------------------===//
// Domains
//===----------------------------------------------------------------------===//

/// Appends what follows from `flag == truth`, and returns whether that says
/// all.
static bool addBranchConditions(Value flag, bool truth,
                                SmallVectorImpl<Condition> &conditions,
                                unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 8;
  Operation *op = flag.getDefiningOp();
  if (!op || depth > kMaxDepth)
    return false;
  if (truth ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op)) {
    bool lhs =
        addBranchConditions(op->getOperand(0), truth, conditions, depth + 1);
    bool rhs =
        addBranchConditions(op->getOperand(1), truth, conditions, depth + 1);
    return lhs && rhs;
  }
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return addBranchConditions(op->getOperand(0), !truth, conditions,
                               depth + 1);
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!compare || !compare.getLhs().getType().isIndex() ||
      llvm::any_of(compare.getOperands(), mayWrap))
    return false;
  IndexExpr lhs(compare.getLhs()), rhs(compare.getRhs());
  using Predicate = arith::CmpIPredicate;
  switch (truth ? compare.getPredicate()
                : arith::invertPredicate(compare.getPredicate())) {
  case Predicate::eq:
    conditions.push_back(Condition::equal(lhs, rhs));
    return true;
  case Predicate::slt:
    conditions.push_back(Condition::less(lhs, rhs));
    return true;
  case Predicate::sle:
    conditions.push_back(Condition::lessEqual(lhs, rhs));
    return true;
  case Predicate::sgt:
    conditions.push_back(Condition::less(rhs, lhs));
    return true;
  case Predicate::sge:
    conditions.push_back(Condition::lessEqual(rhs, lhs));
    return true;
  default:
    return false;
  }
}

/// Appends the conditions on which `region` runs, and returns whether it runs
/// exactly once if they hold.
static bool addGuards(Region *region, SmallVectorImpl<Condition> &guards) {
  bool isThen = region->getRegionNumber() == 0;
  return llvm::TypeSwitch<Operation *, bool>(region->getParentOp())
      .Case([&](BlockOp block) {
        guards.append(block.getPredicate());
        return true;
      })
      .Case([&](InitOp init) {
        guards.append(init.getConditions());
        return true;
      })
      .Case([&](IfOp branch) {
        SmallVector<Condition> conditions = branch.getConditions();
        if (!isThen && (conditions.size() != 1 || conditions[0].isEquality))
          return false;
        if (isThen)
          guards.append(conditions);
        else
          guards.append(conditions[0].negate());
        return true;
      })
      .Case([&](scf::IfOp branch) {
        return addBranchConditions(branch.getCondition(), isThen, guards);
      })
      .Case([&](FunctionOpInterface) { return region->hasOneBlock(); })
      .Default(false);
}

Domain Domain::of(Operation *op, Block *within) {
  Domain domain;
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion()) {
    Operation *parent = region->getParentOp();
    if (auto loop = dyn_cast<ForOp>(parent))
      domain.loops.push_back(
          {loop, loop.getInductionVar(), resolve(loop.getExtent(), within)});
    else if (!addGuards(region, domain.guards) && !domain.uncertain)
      domain.uncertain = region;
    if (parent->hasTrait<OpTrait::IsIsolatedFromAbove>()) {
      domain.outermost = region->findAncestorOpInRegion(*op);
      break;
    }
  }
  std::reverse(domain.loops.begin(), domain.loops.end());
  for (Condition &guard : domain.guards)
    guard.expr = resolve(guard.expr, within);
  return domain;
}

SmallVector<Condition> Domain::getConditions() const {
  SmallVector<Condition> conditions;
  for (const Loop &loop : loops) {
    IndexExpr variable(loop.variable);
    conditions.append({Condition::lessEqual(0, variable),
                       Condition::less(variable, loop.extent)});
  }
  conditions.append(guards);
  return conditions;
}

SmallVector<Condition> Domain::getFacts() const {
  // Bounds on the work, since this is asked for nearly every question.
  constexpr size_t kMaxOps = 512, kMaxFacts = 32;
  SmallVector<Condition> given;
  size_t seen = 0;
  if (outermost)
    for (Operation &op : outermost->getParentRegion()->front()) {
      if (&op == outermost || isa<ForOp, BlockOp>(op) || ++seen > kMaxOps ||
          given.size() >= kMaxFacts)
        break;
      if (isCheck(&op))
        addBranchConditions(op.getOperand(0), true, given);
    }
  SmallVector<Condition> facts = getConditions();
  for (const Condition &condition : given)
    if (IndexExpr resolved = resolve(condition.expr); resolved.isValid())
      facts.push_back(condition.with(resolved));
  return facts;
}

const Domain::Loop *Domain::findLoop(Value variable) const {
  const auto *found = llvm::find_if(
      loops, [&](const Loop &loop) { return loop.variable == variable; });
  return found == loops.end() ? nullptr : found;
}

Footprint Footprint::ofIterators(BlockOp block, Block *within) {
  Footprint footprint = {
      block, {}, Domain::of(block.getBody()->getTerminator(), within)};
  for (const Iterator &iterator : block.getIterators())
    footprint.indices.push_back(resolve(iterator.binding, within));
  return footprint;
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

static bool isStore(Operation *op) { return isa<StoreOp, memref::StoreOp>(op); }

OpOperand *tir::getBufferOperand(Operation *op) {
  if (isStore(op))
    return &op->getOpOperand(1);
  return isa<LoadOp, memref::LoadOp>(op) ? &op->getOpOperand(0) : nullptr;
}

SmallVector<IndexExpr> tir::getSubscripts(Operation *op) {
  if (auto indexed = dyn_cast<IndexedOpInterface>(op))
    return indexed.getExprs();
  return llvm::map_to_vector(op->getOperands().drop_front(
                                 getBufferOperand(op)->getOperandNumber() + 1),
                             [](Value index) { return IndexExpr(index); });
}

static SmallVector<IndexExpr, 0> resolveSubscripts(Operation *op,
                                                   Block *within) {
  return llvm::map_to_vector<0>(getSubscripts(op), [&](const IndexExpr &index) {
    return resolveSubscript(index, within);
  });
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

/// Which family of commuting updates `use` takes an accumulator through, if
/// any.
static std::optional<StringRef> getCombinerFamily(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<arith::AddFOp, arith::AddIOp, complex::AddOp>(op) ||
      (isa<arith::SubFOp, arith::SubIOp, complex::SubOp>(op) &&
       use.getOperandNumber() == 0) ||
      (isa<math::FmaOp>(op) && use.getOperandNumber() == 2))
    return "sum";
  if (isa<arith::MulFOp, arith::MulIOp, arith::AndIOp, arith::OrIOp,
          arith::XOrIOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
          arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
          arith::MinUIOp>(op))
    return op->getName().getStringRef();
  return std::nullopt;
}

/// If `load` starts an update `B[i] = B[i] op x op y ...` whose partial results
/// nothing else sees: the store that ends it.
static Operation *findReductionStore(Operation *load) {
  std::optional<StringRef> family;
  Value value = load->getResult(0);
  for (; value.hasOneUse(); value = value.user_begin()->getResult(0)) {
    std::optional<StringRef> next = getCombinerFamily(*value.use_begin());
    if (!next || (family && family != next))
      break;
    family = next;
  }
  if (!family || !value.hasOneUse())
    return nullptr;
  Operation *store = *value.user_begin();
  if (!isStore(store) || store->getBlock() != load->getBlock() ||
      getBufferOperand(store)->get() != getBufferOperand(load)->get() ||
      resolveSubscripts(store, nullptr) != resolveSubscripts(load, nullptr))
    return nullptr;
  // A write in between, by another op, keeps its order against both halves,
  // which pins the updates that it could disturb.
  return store;
}

/// The store of the recognised reduction that `op` is a half of, or null.
static Operation *findReduction(Operation *op) {
  Operation *store = isStore(op) ? op : findReductionStore(op);
  if (!store)
    return nullptr;
  // With two such loads, as in `S + S + x`, the terms do not commute.
  unsigned count = 0;
  for (Operation *load = store->getPrevNode(); load; load = load->getPrevNode())
    if (OpOperand *buffer = getBufferOperand(load);
        buffer && buffer->get() == getBufferOperand(store)->get())
      count += !isStore(load) && findReductionStore(load) == store;
  return count == 1 ? store : nullptr;
}

//===----------------------------------------------------------------------===//
// Collecting
//===----------------------------------------------------------------------===//

/// Whether `op` calls a function that only computes, such as a scalar helper.
static bool isPureCall(Operation *op, unsigned &budget) {
  auto call = dyn_cast<func::CallOp>(op);
  auto callee = dyn_cast_if_present<func::FuncOp>(call ? call.resolveCallable()
                                                       : nullptr);
  if (!callee || callee.isExternal() || budget == 0)
    return false;
  --budget;
  return !callee.getBody()
              .walk([&](Operation *inner) {
                return inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                               isMemoryEffectFree(inner) ||
                               isPureCall(inner, budget)
                           ? WalkResult::advance()
                           : WalkResult::interrupt();
              })
              .wasInterrupted();
}

static bool mayDoAnything(Operation *op) {
  // Calls to follow, which also ends recursion.
  unsigned budget = 64;
  return !isa<MemoryEffectOpInterface>(op) &&
         !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
         !isPureCall(op, budget);
}

/// Appends the accesses of `op` itself, not of the ops in its regions.
static void addAccesses(Operation *op, Block *within, Accesses &accesses) {
  auto add = [&](Value buffer, bool isWrite) -> Access & {
    accesses.push_back({{op, {}, Domain::of(op, within)}, buffer, isWrite});
    return accesses.back();
  };
  if (OpOperand *buffer = getBufferOperand(op)) {
    Access &access = add(buffer->get(), isStore(op));
    access.indices = resolveSubscripts(op, within);
    access.isElement = true;
    access.reduction = findReduction(op);
    return;
  }
  if (mayDoAnything(op))
    add(nullptr, true);
  auto effectful = dyn_cast<MemoryEffectOpInterface>(op);
  if (!effectful || isCheck(op))
    return;
  SmallVector<MemoryEffects::EffectInstance> effects;
  effectful.getEffects(effects);
  for (const MemoryEffects::EffectInstance &effect : effects) {
    Value target = effect.getValue();
    if (!isa<MemoryEffects::Allocate>(effect.getEffect()))
      add(target && isa<BaseMemRefType>(target.getType()) ? target : nullptr,
          !isa<MemoryEffects::Read>(effect.getEffect()));
  }
}

static auto getSiblings(Operation *first, Operation *last) {
  return llvm::make_range(first->getIterator(), std::next(last->getIterator()));
}

Accesses tir::collectAccesses(Operation *first, Operation *last,
                              Block *within) {
  Accesses accesses;
  for (Operation &sibling : getSiblings(first, last))
    sibling.walk<WalkOrder::PreOrder>(
        [&](Operation *op) { addAccesses(op, within, accesses); });
  return accesses;
}

Accesses tir::collectAccesses(Operation *op, Block *within) {
  return collectAccesses(op, op, within);
}

Accesses tir::collectAccessesTo(Value buffer, Block *within) {
  SmallVector<Operation *> users;
  for (OpOperand &use : buffer.getUses())
    if (getBufferOperand(use.getOwner()) == &use)
      users.push_back(use.getOwner());
  // The order of uses depends on history; results must depend on the IR alone.
  llvm::sort(users, standsBefore);
  Accesses accesses;
  for (Operation *user : users)
    addAccesses(user, within, accesses);
  return accesses;
}

Operation *tir::findCheck(Operation *first, Operation *last) {
  Operation *found = nullptr;
  for (Operation &sibling : getSiblings(first, last))
    sibling.walk([&](Operation *op) {
      if (!found && (isCheck(op) || mayDoAnything(op)))
        found = op;
    });
  return found;
}

//===----------------------------------------------------------------------===//
// Places
//===----------------------------------------------------------------------===//

Block *tir::findCommonBlock(Operation *first, Operation *second) {
  for (; first && first->getBlock(); first = first->getParentOp())
    if (first->getBlock()->findAncestorOpInBlock(*second))
      return first->getBlock();
  return nullptr;
}

bool tir::standsBefore(Operation *first, Operation *second) {
  auto getPath = [](Operation *op) {
    SmallVector<Operation *> path;
    for (; op; op = op->getParentOp())
      path.push_back(op);
    return path;
  };
  SmallVector<Operation *> left = getPath(first), right = getPath(second);
  auto [lhs, rhs] =
      std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend());
  if (lhs == left.rend() || rhs == right.rend())
    return false;
  auto getPlace = [](Operation *op) {
    return std::pair(op->getParentRegion()->getRegionNumber(),
                     op->getBlock()->computeBlockNumber());
  };
  return (*lhs)->getBlock() == (*rhs)->getBlock()
             ? (*lhs)->isBeforeInBlock(*rhs)
             : getPlace(*lhs) < getPlace(*rhs);
}
