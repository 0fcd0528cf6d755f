//===- SplitAtGuards.cpp - Turning guards into the bounds of loops --------===//

#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "Loops.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

IfOp tir::getOnlyBranch(Block *body) {
  IfOp only;
  for (Operation &op : body->without_terminator()) {
    if (isa<IfOp>(op) && !only)
      only = cast<IfOp>(op);
    else if (!isa<AllocBufferOp>(op) && !isMemoryEffectFree(&op))
      return nullptr;
  }
  return only;
}

static bool isInvariant(const IndexExpr &expr, ForOp loop) {
  return !expr.anyValue(
      [&](Value value) { return isDefinedIn(value, loop.getBody()); });
}

/// Whether `loop` may have `bound` as a bound and keep its kind.
static bool isAllowedBound(const IndexExpr &bound, ForOp loop) {
  if (loop.getKind() == LoopKind::Vectorized ||
      loop.getKind() == LoopKind::Unrolled)
    return bound.asConstant().has_value();
  // Inside a vectorized loop, all lanes must agree on it.
  for (auto outer = loop->getParentOfType<ForOp>(); outer;
       outer = outer->getParentOfType<ForOp>())
    if (outer.getKind() == LoopKind::Vectorized)
      return !differsByLane(bound, outer);
  return true;
}

namespace {

/// The iterations `[max(begins), min(ends))` of a loop.
struct Window {
  SmallVector<IndexExpr> begins, ends;

  /// Narrows the range to where `condition` holds, if that is a range.
  bool narrow(const Condition &condition, ForOp loop) {
    IndexExpr variable(loop.getInductionVar());
    int64_t slope = condition.expr.getCoefficient(*variable.asAtom());
    IndexExpr rest = condition.expr - variable * slope;
    if (slope == 0 || !isInvariant(rest, loop) || !isAllowedBound(rest, loop))
      return false;
    for (int64_t sign : {1, -1}) {
      if (slope * sign > 0)
        begins.push_back(simplify((-rest * sign).ceilDiv(slope * sign)));
      else
        ends.push_back(simplify((rest * sign).floorDiv(-slope * sign) + 1));
      if (!condition.isEquality)
        break;
    }
    return true;
  }
};

} // namespace

/// The least or greatest of `candidates`, computed just before `loop`.
static IndexExpr pick(SmallVector<IndexExpr> candidates, bool least,
                      ForOp loop) {
  SmallVector<Condition> facts = Domain::of(loop).getFacts();
  IndexExpr best = candidates.pop_back_val();
  for (const IndexExpr &other : candidates) {
    IndexExpr lead = resolve(least ? other - best : best - other);
    if (implies(facts, {lead}))
      continue;
    if (implies(facts, {-lead})) {
      best = other;
      continue;
    }
    OpBuilder builder(loop);
    Value lhs = toValue(best, loop), rhs = toValue(other, loop);
    best = IndexExpr(
        least ? Value(arith::MinSIOp::create(builder, loop.getLoc(), lhs, rhs))
              : arith::MaxSIOp::create(builder, loop.getLoc(), lhs, rhs));
  }
  return best;
}

void tir::setRange(ForOp loop, const IndexExpr &begin, const IndexExpr &end) {
  loop.setExprs(end - begin);
  if (begin == 0)
    return;
  // Through a stand-in, as a variable cannot be replaced in terms of itself.
  Block *body = loop.getBody();
  Value old = loop.getInductionVar();
  Value variable = body->addArgument(old.getType(), old.getLoc());
  Value standIn = toValue(IndexExpr(variable) + begin, &body->front());
  old.replaceAllUsesWith(standIn);
  body->eraseArgument(0);
  replaceVariable(standIn, IndexExpr(variable) + begin);
  standIn.getDefiningOp()->erase();
}

/// Runs a copy of `loop` for `[begin, end)`, in which `branch` goes one way.
static void addPart(ForOp loop, IfOp branch, bool isTaken,
                    const IndexExpr &begin, const IndexExpr &end) {
  if (begin == end)
    return;
  IRMapping mapping;
  auto part = cast<ForOp>(OpBuilder(loop).clone(*loop, mapping));
  auto copy = cast<IfOp>(mapping.lookup(branch.getOperation()));
  inlineBody(isTaken ? copy.getThenBlock() : copy.getElseBlock(), copy);
  copy.erase();
  setRange(part, begin, end);
}

/// `for { if c { A } else { B } }` becomes loops over B, over A and over B.
static void splitAtBranch(ForOp loop, IfOp branch) {
  // Around long iterations the branch is free, and threads share them better.
  if (loop.getKind() == LoopKind::Parallel && !isHotLoop(loop))
    return;
  Window range = {{0}, {loop.getExtent()}};
  if (!llvm::all_of(branch.getConditions(), [&](const Condition &condition) {
        return range.narrow(condition, loop);
      }))
    return;
  IndexExpr extent = loop.getExtent();
  IndexExpr begin = pick(range.begins, /*least=*/false, loop);
  if (begin != 0)
    begin = pick({extent, begin}, /*least=*/true, loop);
  IndexExpr end = pick({begin, pick(range.ends, /*least=*/true, loop)},
                       /*least=*/false, loop);
  addPart(loop, branch, false, 0, begin);
  addPart(loop, branch, true, begin, end);
  addPart(loop, branch, false, end, extent);
  loop.erase();
}

/// Leaves `branch` only the conditions `inside`.
static void keepConditions(IfOp branch, ArrayRef<Condition> inside) {
  branch.setConditions(inside);
  if (inside.empty()) {
    inlineBody(branch.getThenBlock(), branch);
    branch.erase();
  }
}

static void guardLoop(ForOp loop, ArrayRef<Condition> conditions) {
  if (conditions.empty())
    return;
  OpBuilder builder(loop);
  loop->moveBefore(IfOp::create(builder, loop.getLoc(), conditions)
                       .getThenBlock()
                       ->getTerminator());
}

static void splitAtGuard(ForOp loop) {
  IfOp branch = getOnlyBranch(loop.getBody());
  if (!branch)
    return;
  if (branch.getElseBlock())
    return splitAtBranch(loop, branch);

  Window range = {{0}, {loop.getExtent()}};
  SmallVector<Condition> outside, inside;
  for (const Condition &condition : branch.getConditions()) {
    if (isInvariant(condition.expr, loop))
      outside.push_back(condition);
    else if (!range.narrow(condition, loop))
      inside.push_back(condition);
  }
  keepConditions(branch, inside);
  IndexExpr begin = pick(range.begins, /*least=*/false, loop);
  setRange(loop, begin, pick(range.ends, /*least=*/true, loop));
  guardLoop(loop, outside);
}

void tir::splitAtGuards(Operation *root) { root->walk(splitAtGuard); }

void tir::hoistLooplessGuards(Operation *root) {
  root->walk([](ForOp loop) {
    IfOp branch = getOnlyBranch(loop.getBody());
    if (!branch || branch.getElseBlock())
      return;
    SmallVector<Condition> outside, inside;
    for (const Condition &condition : branch.getConditions()) {
      bool usesLoop = condition.expr.anyValue(
          [](Value value) { return ForOp::getOwner(value) != nullptr; });
      (!usesLoop && isInvariant(condition.expr, loop) ? outside : inside)
          .push_back(condition);
    }
    keepConditions(branch, inside);
    guardLoop(loop, outside);
  });
}
