//===- Regions.cpp - Small rewrites of bodies -----------------------------===//

#include "Regions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

void tir::inlineBody(Block *body, Operation *point) {
  point->getBlock()->getOperations().splice(
      point->getIterator(), body->getOperations(), body->begin(),
      std::prev(body->end()));
}

void tir::cloneBody(Block *from, Block *to, IRMapping &mapping) {
  OpBuilder builder = OpBuilder::atBlockTerminator(to);
  for (Operation &op : from->without_terminator())
    builder.clone(op, mapping);
}

IfOp tir::wrapBody(Block *body, ArrayRef<Condition> conditions, bool withElse) {
  Operation *owner = body->getParentOp();
  OpBuilder builder(owner->getContext());
  auto branch = IfOp::create(builder, owner->getLoc(), conditions, withElse);
  inlineBody(body, branch.getThenBlock()->getTerminator());
  body->push_front(branch);
  return branch;
}

static bool isBoundLoop(Operation *op) {
  auto loop = dyn_cast<ForOp>(op);
  return loop && loop.getKind() == LoopKind::Bound;
}

/// Whether `op` holds a bound loop, and is in another.
static bool isBetweenBoundLoops(Operation *op) {
  Operation *outer = op->getParentOp();
  while (outer && !isBoundLoop(outer))
    outer = outer->getParentOp();
  auto visit = [](ForOp loop) {
    return isBoundLoop(loop) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return outer && op->walk(visit).wasInterrupted();
}

Operation *tir::climb(Operation *op, function_ref<bool(Operation *)> mayLeave) {
  Operation *best = op;
  for (Operation *outer = op->getParentOp();
       isa<ForOp, BlockOp, InitOp, IfOp, scf::IfOp>(outer) && mayLeave(outer);
       outer = outer->getParentOp())
    if (!isBetweenBoundLoops(outer))
      best = outer;
  return best;
}

size_t tir::countOps(Operation *op) {
  size_t count = 0;
  op->walk([&](Operation *) { ++count; });
  return count;
}
