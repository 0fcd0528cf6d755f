//===- Convergence.cpp - Bringing all threads to each barrier -------------===//

// A branch that holds a barrier, and that threads may take differently, is cut
// at the barrier. Such a loop runs as long as the longest, under a guard.

#include "Kernel.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

using namespace mlir;
using namespace mlir::tir;

static bool hasBarrier(Operation *op) {
  return op->walk([](gpu::BarrierOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Puts `ops`, which follow each other, under `flag`. Where it is false, their
/// values are 0.
static LogicalResult guardRun(ArrayRef<Operation *> ops, Value flag) {
  if (ops.empty())
    return success();
  Block *block = ops.front()->getBlock();
  SmallVector<Value> values;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !llvm::is_contained(ops,
                                       block->findAncestorOpInBlock(*user));
          }))
        values.push_back(result);
  ImplicitLocOpBuilder b(ops.front()->getLoc(), ops.front());
  auto branch = scf::IfOp::create(b, ValueRange(values).getTypes(), flag,
                                  /*addThenBlock=*/true,
                                  /*addElseBlock=*/!values.empty());
  for (Operation *op : ops)
    op->moveBefore(branch.thenBlock(), branch.thenBlock()->end());
  b.setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(b, values);
  if (values.empty())
    return success();
  b.setInsertionPointToEnd(branch.elseBlock());
  SmallVector<Value> zeros;
  for (auto [value, result] : llvm::zip_equal(values, branch.getResults())) {
    TypedAttr zero = b.getZeroAttr(value.getType());
    if (!zero)
      return failure();
    zeros.push_back(arith::ConstantOp::create(b, zero));
    value.replaceUsesWithIf(result, [&](OpOperand &use) {
      return !branch->isAncestor(use.getOwner());
    });
  }
  scf::YieldOp::create(b, zeros);
  return success();
}

static LogicalResult cut(Operation *branch, Value outerFlag);

/// Guards all of `block` by `flag`, except for its barriers.
static LogicalResult guardAroundBarriers(Block *block, Value flag) {
  SmallVector<Operation *> run;
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(block->without_terminator()))) {
    if (op->getNumRegions() == 0 && isPure(op) &&
        llvm::none_of(op->getOperands(), [&](Value value) {
          return llvm::is_contained(run, value.getDefiningOp());
        })) {
      if (!run.empty())
        op->moveBefore(run.front());
      continue;
    }
    if (!hasBarrier(op)) {
      run.push_back(op);
      continue;
    }
    if (failed(guardRun(std::exchange(run, {}), flag)))
      return failure();
    if (isa<IfOp, scf::IfOp>(op)) {
      if (failed(cut(op, flag)))
        return failure();
    } else if (!isa<gpu::BarrierOp>(op) &&
               (!isa<ForOp, scf::ForOp>(op) ||
                failed(guardAroundBarriers(&op->getRegion(0).front(), flag)))) {
      return failure();
    }
  }
  return guardRun(run, flag);
}

/// Replaces `branch` by its arms, each under its condition and `outerFlag`.
static LogicalResult cut(Operation *branch, Value outerFlag) {
  ImplicitLocOpBuilder b(branch->getLoc(), branch);
  Value no = arith::ConstantIntOp::create(b, 0, 1);
  Value condition = arith::ConstantIntOp::create(b, 1, 1);
  if (auto own = dyn_cast<IfOp>(branch))
    for (const Condition &each : own.getConditions())
      condition = b.createOrFold<arith::AndIOp>(
          condition, arith::CmpIOp::create(
                         b,
                         each.isEquality ? arith::CmpIPredicate::eq
                                         : arith::CmpIPredicate::sge,
                         toValue(each.expr, branch), toValue(0, branch)));
  else
    condition = branch->getOperand(0);

  for (Region &arm : branch->getRegions()) {
    if (arm.empty())
      continue;
    Value flag =
        arm.getRegionNumber() == 0
            ? condition
            : arith::CmpIOp::create(b, arith::CmpIPredicate::eq, condition, no);
    if (outerFlag)
      flag = arith::SelectOp::create(b, outerFlag, flag, no);
    if (failed(guardAroundBarriers(&arm.front(), flag)))
      return failure();
    inlineBody(&arm.front(), branch);
  }
  for (OpResult result : branch->getResults()) {
    auto getYielded = [&](unsigned arm) {
      return branch->getRegion(arm).front().getTerminator()->getOperand(
          result.getResultNumber());
    };
    result.replaceAllUsesWith(
        arith::SelectOp::create(b, condition, getYielded(0), getYielded(1)));
  }
  branch->erase();
  return success();
}

static LogicalResult lengthen(ForOp loop, const Variance &variance) {
  IndexExpr extent = loop.getExtent();
  IndexExpr most = getExtreme(extent, /*greatest=*/true, [&](Value value) {
    return variance.varies(value);
  });
  if (!isLinear(extent) || !most.isValid()) {
    std::optional<int64_t> bound = getInterval(extent).max;
    if (!bound)
      return failure();
    most = *bound;
  }
  loop.setExprs(toStorable(most, loop));
  wrapBody(loop.getBody(),
           Condition::less(IndexExpr(loop.getInductionVar()), extent));
  return success();
}

LogicalResult tir::convergeAtBarriers(const Kernel &kernel) {
  while (true) {
    Variance variance(kernel.getBody(), kernel.getThreadVariables(),
                      /*countsOuterWrites=*/false);
    Operation *found = nullptr;
    kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op->getNumRegions() == 0 || !hasBarrier(op))
        return WalkResult::skip();
      // When any other op ends may depend on what it computes.
      if (isa<ForOp, IfOp, scf::IfOp, scf::ForOp>(op) &&
          !variance.anyVaries(isa<scf::ForOp>(op)
                                  ? op->getOperands().take_front(3)
                                  : op->getOperands()))
        return WalkResult::advance();
      found = op;
      return WalkResult::interrupt();
    });
    if (!found)
      return success();
    Refusal refusal = refuse(found)
                      << "needs a barrier inside, and is not proved to run "
                         "alike in all the threads of a block";
    auto loop = dyn_cast<ForOp>(found);
    if (loop ? failed(lengthen(loop, variance))
             : !isa<IfOp, scf::IfOp>(found) || failed(cut(found, nullptr)))
      return refusal.emit();
  }
}
