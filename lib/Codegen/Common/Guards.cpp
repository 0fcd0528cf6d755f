//===- Guards.cpp - Removing the guards that their context settles --------===//

#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "Loops.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "tir/Dialect/Tir/Analysis/Access.h"

using namespace mlir;
using namespace mlir::tir;

/// LLVM unrolls a loop of this many iterations by itself.
static constexpr int64_t kMaxSerialTile = 16;

bool tir::isTileLoop(ForOp loop) {
  std::optional<int64_t> extent = loop.getExtent().asConstant();
  if (!extent || loop.getKind() == LoopKind::Parallel)
    return false;
  return loop.getKind() != LoopKind::Serial ||
         (*extent <= kMaxSerialTile && isHotLoop(loop));
}

bool tir::isHotLoop(ForOp loop) {
  auto visit = [](ForOp inner) {
    if (!isTileLoop(inner))
      return WalkResult::interrupt();
    return inner.getKind() == LoopKind::Serial ? WalkResult::skip()
                                               : WalkResult::advance();
  };
  return !loop.getBody()->walk<WalkOrder::PreOrder>(visit).wasInterrupted();
}

/// A sum of non-negative terms is 0 only if each is. Apart, those on outer
/// loops can leave the inner ones.
static SmallVector<Condition> separate(const Condition &condition) {
  ArrayRef<Term> terms = condition.expr.getTerms();
  auto isLikeFirst = [&](const Term &term) {
    return (term.coefficient > 0) == (terms.front().coefficient > 0) &&
           isNonNegative(term.atom);
  };
  if (!condition.isEquality || condition.expr.getOffset() != 0 ||
      !llvm::all_of(terms, isLikeFirst))
    return {condition};
  return llvm::map_to_vector(
      terms, [](const Term &term) { return Condition::equal(term.atom, 0); });
}

static Condition resolved(const Condition &condition) {
  return condition.with(resolve(condition.expr));
}

/// In the last tile of a constant extent, the outer part of a guard can have
/// just one value. The guard then is a constant bound on the tile's loops, and
/// a condition on the outer ones.
static SmallVector<Condition> pinOuterPart(const Condition &guard,
                                           SmallVector<Condition> facts) {
  IndexExpr inner = guard.expr.selectTerms([](const Term &term) {
    ForOp loop = ForOp::getOwner(IndexExpr(term.atom).asVariable());
    return loop && isTileLoop(loop);
  });
  IndexExpr outer = guard.expr - inner;
  if (guard.isEquality || inner.asConstant() || outer.asConstant())
    return {guard};
  facts.push_back(resolved(guard));
  Solution example = solve(facts);
  if (example.kind != Solution::Kind::Found)
    return {guard};
  int64_t value = example.evaluate(resolve(outer));
  if (!implies(facts, Condition::equal(resolve(outer), value)))
    return {guard};
  return {Condition::lessEqual(value, outer), {inner + value}};
}

/// The conditions that `branch` still needs, or nothing if they never hold.
static std::optional<SmallVector<Condition>> reduceConditions(IfOp branch,
                                                              bool useSolver) {
  SmallVector<Condition> open;
  for (const Condition &whole : branch.getConditions()) {
    for (const Condition &condition : separate(whole)) {
      std::optional<bool> truth = decide(condition);
      if (truth == false)
        return std::nullopt;
      if (!truth && !llvm::is_contained(open, condition))
        open.push_back(condition);
    }
  }
  if (!useSolver || open.empty())
    return open;

  SmallVector<Condition> facts = Domain::of(branch).getFacts();
  SmallVector<Condition> all = facts, needed;
  llvm::append_range(all, llvm::map_range(open, resolved));
  if (!solve(all).mayExist())
    return std::nullopt;
  for (const Condition &condition : open) {
    if (implies(facts, resolved(condition)))
      continue;
    for (const Condition &part : pinOuterPart(condition, facts))
      if (part == condition || !implies(facts, resolved(part)))
        needed.push_back(part);
  }
  return needed;
}

static bool isEmpty(Block *body) {
  return !body || llvm::all_of(*body, [](Operation &op) {
    return isa<YieldOp>(op) ||
           (op.getNumRegions() == 0 && wouldOpBeTriviallyDead(&op));
  });
}

static void simplifyBlock(Block &block, bool useSolver);

static void simplifyGuardsInside(Operation *op, bool useSolver) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      simplifyBlock(block, useSolver);
}

/// Replaces `op` by `body`, which may be null.
static void replaceByBody(Operation *op, Block *body, bool useSolver) {
  if (!body)
    return op->erase();
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(body->without_terminator()));
  inlineBody(body, op);
  op->erase();
  for (Operation *inner : ops)
    simplifyGuards(inner, useSolver);
}

static void simplifyBranch(IfOp branch, bool useSolver) {
  std::optional<SmallVector<Condition>> conditions =
      reduceConditions(branch, useSolver);
  if (!conditions || conditions->empty())
    return replaceByBody(
        branch, conditions ? branch.getThenBlock() : branch.getElseBlock(),
        useSolver);
  branch.setConditions(*conditions);
  simplifyGuardsInside(branch, useSolver);
  if (!isEmpty(branch.getElseBlock()))
    return;
  if (isEmpty(branch.getThenBlock()))
    return branch.erase();
  if (Block *unused = branch.getElseBlock()) {
    unused->dropAllReferences();
    unused->erase();
  }

  Block *body = branch.getThenBlock();
  auto inner = dyn_cast<IfOp>(body->front());
  if (inner && !inner.getElseBlock() &&
      inner->getNextNode() == body->getTerminator()) {
    conditions->append(inner.getConditions());
    branch.setConditions(*conditions);
    inlineBody(inner.getThenBlock(), inner);
    inner.erase();
  }
}

static void simplifyLoop(ForOp loop, bool useSolver) {
  IndexExpr extent = loop.getExtent();
  if (decide(Condition::less(0, extent)) == false)
    return loop.erase();
  // A lone lane stays a vector, so that it rounds as the others do.
  if (extent == 1 && loop.getKind() != LoopKind::Vectorized) {
    replaceVariable(loop.getInductionVar(), 0);
    return replaceByBody(loop, loop.getBody(), useSolver);
  }
  simplifyGuardsInside(loop, useSolver);
  if (isEmpty(loop.getBody()))
    loop.erase();
}

static void simplifyBlock(Block &block, bool useSolver) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    simplifyGuards(op, useSolver);
}

void tir::simplifyGuards(Operation *root, bool useSolver) {
  if (auto indexed = dyn_cast<IndexedOpInterface>(root))
    indexed.setExprs(llvm::map_to_vector(indexed.getExprs(), simplify));
  if (auto branch = dyn_cast<IfOp>(root))
    simplifyBranch(branch, useSolver);
  else if (auto loop = dyn_cast<ForOp>(root))
    simplifyLoop(loop, useSolver);
  else
    simplifyGuardsInside(root, useSolver);
}
