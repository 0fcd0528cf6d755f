//===- Reductions.cpp - decompose_reduction -------------------------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tir;

/// Gives `value` a counterpart at `point`, by copying the arithmetic in `loop`
/// that computes it.
static void copyValue(Edit &edit, Value value, ForOp loop, Operation *point,
                      IRMapping &mapping) {
  if (mapping.contains(value))
    return;
  Operation *op = value.getDefiningOp();
  if (!op || !loop->isAncestor(op) || op->getNumRegions() != 0 ||
      !isMemoryEffectFree(op)) {
    edit.makeAvailable(value, point);
    return;
  }
  for (Value operand : op->getOperands())
    copyValue(edit, operand, loop, point, mapping);
  edit.clone(op, point, mapping);
}

/// Fills `copy` with the ops of `init`. `variables` holds the new value of each
/// loop variable that changes.
static void copyInit(Edit &edit, InitOp init, ForOp loop, BlockOp copy,
                     const DenseMap<Value, Value> &variables) {
  Operation *end = copy.getBody()->getTerminator();
  IRMapping mapping;
  auto zero = edit.create<arith::ConstantIndexOp>(end, init.getLoc(), 0);
  for (auto [old, variable] : variables)
    mapping.map(old, variable ? variable : zero);
  BlockOp block = init.getParentOp();
  unsigned next = 0;
  for (auto [isReduce, iterator] :
       llvm::zip_equal(block.getReduces(), block.getBody()->getArguments()))
    mapping.map(iterator,
                isReduce ? Value(zero) : copy.getBody()->getArgument(next++));

  SetVector<Value> captured;
  getUsedValuesDefinedAbove(init.getRegion(), init.getRegion(), captured);
  for (Value value : captured)
    copyValue(edit, value, loop, end, mapping);
  for (Operation &op : init.getBody()->without_terminator())
    edit.clone(&op, end, mapping);
  if (zero->use_empty())
    edit.erase(zero);
}

/// 1. The block has an `init`, and only loops are between it and the loop.
/// 2. Nothing in the loop touches an element before the `init` that it depends
///    on.
Outcome<BlockOp> tir::hoistInit(Edit &edit, BlockOp block, ForOp loop) {
  InitOp init = block.getInit();
  if (!init)
    return refuse(block) << "has no init";
  if (!loop->isAncestor(block))
    return refuse(block) << "is not inside " << loop;
  Block *scope = loop->getBlock();
  Outcome<Loops> loops = getLoopsInside(block, scope);
  if (loops.isRefused())
    return loops.getRefusal();
  if (Outcome<> safe = checkOvertaking(block, init, loop, loop);
      safe.isRefused())
    return safe.getRefusal();

  Accesses starts = collectAccesses(init);
  for (const Access &other : collectAccesses(loop))
    for (const Access &start : starts)
      if (!init->isAncestor(other.op))
        if (Dependence dependence =
                findOrderedDependence(edit.aliasing, other, start, scope))
          return refuse(block)
                 << "cannot have its init moved before " << loop
                 << ": something there has to run first" << *dependence;

  // A loop is left out if the init runs only in its first iteration. Its
  // variable then maps to null, and stands for 0.
  DenseMap<Value, Value> variables;
  auto copy = [&](const IndexExpr &expr) {
    return resolve(expr, scope).mapLeaves([&](const Atom &leaf) -> IndexExpr {
      auto found = variables.find(leaf.getValue());
      if (found == variables.end())
        return leaf;
      return found->second ? IndexExpr(found->second) : 0;
    });
  };
  SmallVector<Condition> facts =
      Domain::of(init.getBody()->getTerminator()).getConditions();
  SmallVector<Condition> predicate;
  Operation *point = loop;
  for (ForOp old : *loops) {
    IndexExpr extent = copy(old.getExtent());
    Value &variable = variables[old.getInductionVar()];
    bool isSpatial =
        llvm::any_of(block.getIterators(), [&](const Iterator &it) {
          return !it.isReduce && it.binding.uses(old.getInductionVar());
        });
    if (!isSpatial &&
        implies(facts, Condition::equal(IndexExpr(old.getInductionVar()), 0))) {
      predicate.push_back(Condition::less(0, extent));
      continue;
    }
    auto again = edit.create<ForOp>(
        point, old.getLoc(), (old.getLoopName() + "_init").str(),
        edit.makeStorable(extent, point), old.getKind());
    again.setThreadAttr(old.getThreadAttr());
    variable = again.getInductionVar();
    point = again.getBody()->getTerminator();
  }

  for (const Condition &condition : block.getPredicate())
    predicate.push_back(condition.with(copy(condition.expr)));
  SmallVector<Iterator> iterators;
  for (const Iterator &iterator : block.getIterators()) {
    if (iterator.isReduce)
      predicate.push_back(Condition::equal(copy(iterator.binding), 0));
    else
      iterators.push_back({iterator.name, false,
                           edit.makeStorable(copy(iterator.extent), point),
                           edit.makeStorable(copy(iterator.binding), point)});
  }
  auto start = edit.create<BlockOp>(
      point, init.getLoc(),
      getFreshBlockName(block, block.getBlockName() + "_init"), iterators,
      finishPredicate(edit, predicate, point));
  copyInit(edit, init, loop, start, variables);
  edit.erase(init);
  return start;
}

Outcome<BlockOp> tir::decomposeReduction(RewriterBase &rewriter, BlockOp block,
                                         ForOp loop) {
  Edit edit(rewriter, block);
  Outcome<BlockOp> start = hoistInit(edit, block, loop);
  if (start.isRefused())
    return start;
  edit.modify(block, [&] {
    block.setBlockName(
        getFreshBlockName(block, block.getBlockName() + "_update"));
  });
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return start;
}
