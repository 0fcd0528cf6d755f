//===- Reasoner.cpp - Walking a function, with what is known --------------===//

#include "Reasoner.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;
using namespace mlir::tir;

Value tir::getAssertedCondition(Operation *op) {
  return isa<CheckOp, AssumeOp, cf::AssertOp>(op) ? op->getOperand(0) : Value();
}

Formula Reasoner::getLoopCondition(Operation *op, Block *body) {
  Logic &logic = symbolic.logic;
  SmallVector<Formula> conditions;
  auto addRange = [&](Value variable, const Polynomial &begin,
                      const Polynomial &end) {
    Polynomial value = symbolic.getPolynomial(variable);
    conditions.append({logic.lessEqual(begin, value), logic.less(value, end)});
  };
  if (auto loop = dyn_cast<ForOp>(op)) {
    addRange(body->getArgument(0), 0, symbolic.getPolynomial(loop.getExtent()));
  } else if (isa<scf::ForOp, scf::ParallelOp, scf::ForallOp,
                 affine::AffineForOp>(op)) {
    auto loop = cast<LoopLikeOpInterface>(op);
    auto begins = loop.getLoopLowerBounds(), ends = loop.getLoopUpperBounds();
    auto counted = dyn_cast<scf::ForOp>(op);
    if (begins && ends && !(counted && counted.getUnsignedCmp()))
      for (auto [variable, begin, end] :
           llvm::zip(body->getArguments(), *begins, *ends))
        if (SymbolicValues::isInteger(variable.getType()))
          addRange(variable, symbolic.getPolynomial(begin),
                   symbolic.getPolynomial(end));
  }
  return logic.allOf(conditions);
}

Formula Reasoner::getEntryCondition(Block *block) {
  auto holdsIf = [&](Formula condition, bool truth) {
    return truth ? condition : symbolic.logic.negate(condition);
  };
  if (!block->isEntryBlock()) {
    Block *from = block->getSinglePredecessor();
    auto branch = from ? dyn_cast<cf::CondBranchOp>(from->back()) : nullptr;
    return branch ? holdsIf(symbolic.getFormula(branch.getCondition()),
                            branch.getTrueDest() == block)
                  : Formula::True;
  }
  Operation *op = block->getParentOp();
  bool isThen = block->getParent()->getRegionNumber() == 0;
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return holdsIf(symbolic.getFormula(branch.getCondition()), isThen);
  if (auto branch = dyn_cast<IfOp>(op))
    return holdsIf(symbolic.getFormula(branch.getConditions()), isThen);
  auto named = dyn_cast<BlockOp>(op);
  if (!named)
    return getLoopCondition(op, block);
  SmallVector<Condition> conditions = named.getPredicate();
  for (auto [variable, iterator] :
       llvm::zip_equal(block->getArguments(), named.getIterators()))
    conditions.push_back(
        Condition::equal(IndexExpr(variable), iterator.binding));
  return symbolic.getFormula(conditions);
}

void Reasoner::walk(Region &region, function_ref<void(Operation *)> visit) {
  if (region.empty())
    return;
  // The dominator tree can be as deep as the region is long, so no recursion.
  struct Pending {
    Block *block;
    size_t mark, pathSize;
  };
  auto restore = [&](const Pending &state) {
    facts.forgetSince(state.mark);
    path.truncate(state.pathSize);
  };
  DominanceInfo dominance;
  Pending start = {&region.front(), facts.getMark(), path.size()};
  for (SmallVector<Pending> stack = {start}; !stack.empty();) {
    Pending next = stack.pop_back_val();
    restore(next);
    path.push_back(getEntryCondition(next.block));
    facts.add(path.back());
    for (Operation &op : *next.block) {
      symbolic.evaluate(&op);
      visit(&op);
      for (Region &inner : op.getRegions())
        walk(inner, visit);
    }
    if (!region.hasOneBlock())
      for (auto *child : dominance.getNode(next.block)->children())
        stack.push_back({child->getBlock(), facts.getMark(), path.size()});
  }
  restore(start);
}
