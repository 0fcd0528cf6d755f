//===- LoopSequences.cpp - merge, loop_partition and add_unit_loop --------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Dialect/Tir/IR/Limits.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

/// For each of `loops`, those around it inside `scope`, and then itself.
static Outcome<SmallVector<Loops>> getChains(ArrayRef<ForOp> loops,
                                             Block *scope) {
  SmallVector<Loops> chains;
  for (ForOp loop : loops) {
    Outcome<Loops> chain = getLoopsInside(loop, scope);
    if (chain.isRefused())
      return chain.getRefusal();
    if (getOwnLoops(loop).size() < chain->size())
      return refuse(loop) << "cannot be merged: a loop around it holds more";
    chain->push_back(loop);
    chains.push_back(*chain);
    if (chain->size() != chains.front().size())
      return refuse(loop) << "and " << loops.front()
                          << " are at different depths";
    for (auto [own, first] : llvm::zip_equal(*chain, chains.front())) {
      IndexExpr extent = resolve(own.getExtent());
      if (Outcome<> unbound = checkUnbound(own, "merged"); unbound.isRefused())
        return unbound.getRefusal();
      if (extent.anyValue(
              [&](Value value) { return variesIn(value, scope); }) ||
          !implies(Domain::of(chains.front().front()).getFacts(),
                   Condition::equal(extent, resolve(first.getExtent()))))
        return refuse(own) << "and " << first
                           << " are not proved to have one extent";
    }
  }
  return chains;
}

/// 1. The loops are not bound, and in different nests, under equally many
/// loops,
///    with equal extents at each depth.
/// 2. Nothing overtakes what it depends on, or a check that it may rely on.
Outcome<ForOp> tir::merge(RewriterBase &rewriter, ArrayRef<ForOp> given) {
  if (given.size() < 2)
    return Refusal(rewriter.getUnknownLoc())
           << "merge needs at least two loops";
  Block *scope = given.front()->getBlock();
  for (auto [i, loop] : llvm::enumerate(given)) {
    for (ForOp other : given.take_front(i))
      if (loop->isAncestor(other) || other->isAncestor(loop) ||
          loop->getParentOfType<FunctionOpInterface>() !=
              other->getParentOfType<FunctionOpInterface>())
        return refuse(loop)
               << "and " << other << " are not side by side in one function";
    scope = findCommonBlock(&scope->back(), loop);
  }
  Loops loops(given);
  llvm::sort(loops, standsBefore);
  Outcome<SmallVector<Loops>> chains = getChains(loops, scope);
  if (chains.isRefused())
    return chains.getRefusal();
  ForOp first = chains->front().front(), last = chains->back().front();
  if (Operation *check = findCheck(first, last))
    for (Operation *op = first->getNextNode(); op != last->getNextNode();
         op = op->getNextNode())
      if (!isHarmless(op))
        return refuse(op) << "would run ahead of a check that it may rely on"
                          << Note{check->getLoc(),
                                  describe(check) + " may end the call"};

  // The accesses, each with the place that its op had in the scope.
  SmallVector<std::pair<Operation *, unsigned>> before;
  unsigned place = 0;
  for (Operation *op = first; op != last->getNextNode();
       op = op->getNextNode(), ++place)
    op->walk([&](Operation *inner) { before.emplace_back(inner, place); });
  DenseMap<Operation *, unsigned> places(before.begin(), before.end());
  Operation *start = first->getPrevNode();

  Edit edit(rewriter, given.front());
  Operation *point = last;
  Loops merged;
  SmallVector<IndexExpr> variables;
  for (ForOp old : chains->front()) {
    merged.push_back(edit.create<ForOp>(
        point, old.getLoc(), (old.getLoopName() + "_m").str(),
        edit.makeStorable(old.getExtent(), point)));
    variables.emplace_back(merged.back().getInductionVar());
    point = merged.back().getBody()->getTerminator();
  }
  for (Loops &chain : *chains) {
    edit.moveBody(chain.back().getBody(), point);
    edit.substitute(
        llvm::map_to_vector(
            chain, [](ForOp loop) -> Value { return loop.getInductionVar(); }),
        variables);
    edit.erase(chain.front());
  }
  if (const std::optional<Refusal> &spoiler = edit.getSpoiler())
    return *spoiler;
  Accesses accesses = collectAccesses(
      start ? start->getNextNode() : &scope->front(), merged.front());
  for (const Access &earlier : accesses)
    for (const Access &later : accesses)
      if (places.lookup(earlier.op) < places.lookup(later.op))
        if (Dependence reversed =
                findOrderedDependence(edit.aliasing, later, earlier, scope))
          return refuse(given.front())
                 << "cannot be merged: these accesses would change order"
                 << *reversed;
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return merged.back();
}

/// 1. The loop is not bound.
/// 2. The lengths are positive, and at most one is left out.
/// 3. If one is, the others fit in the extent, unless it is the last.
Outcome<Loops> tir::loopPartition(RewriterBase &rewriter, ForOp loop,
                                  ArrayRef<std::optional<int64_t>> given) {
  if (Outcome<> unbound = checkUnbound(loop, "partitioned");
      unbound.isRefused())
    return unbound.getRefusal();
  IndexExpr total = 0, extent = resolve(loop.getExtent(), loop->getBlock());
  for (std::optional<int64_t> length : given)
    total = total + (length.value_or(1) < 1 ? IndexExpr::invalid()
                                            : length.value_or(0));
  if (given.empty() || given.size() > limits::kRegionDepth ||
      !total.isValid() || llvm::count(given, std::nullopt) > 1)
    return refuse(loop) << "must be partitioned by 1 to "
                        << limits::kRegionDepth
                        << " positive lengths, of which one may be left out";
  SmallVector<std::optional<int64_t>> lengths(given);
  SmallVector<Condition> facts = Domain::of(loop, loop->getBlock()).getFacts();
  if (!llvm::is_contained(lengths, std::nullopt) &&
      !implies(facts, Condition::lessEqual(extent, total)))
    lengths.emplace_back();
  if (llvm::is_contained(ArrayRef(lengths).drop_back(), std::nullopt) &&
      !implies(facts, Condition::lessEqual(total, extent)))
    return refuse(loop) << "may have fewer iterations than the "
                        << total.getOffset() << " that the lengths give";

  Edit edit(rewriter, loop);
  Loops parts;
  IndexExpr begin = 0;
  for (auto [position, length] : llvm::enumerate(lengths)) {
    IndexExpr size = length ? *length : extent - total;
    std::string name = (loop.getLoopName() + Twine(position)).str();
    ForOp part = parts.emplace_back(edit.create<ForOp>(
        loop, loop.getLoc(), name, edit.makeStorable(size, loop)));
    Operation *end = part.getBody()->getTerminator();
    IndexExpr index = begin + IndexExpr(part.getInductionVar());
    begin = begin + size;
    if (!implies(facts, Condition::lessEqual(begin, extent)))
      end = edit.create<IfOp>(end, loop.getLoc(),
                              Condition{edit.makeStorable(
                                  Condition::less(index, extent).expr, end)})
                .getThenBlock()
                ->getTerminator();
    // The last part gets the blocks themselves, and so their handles.
    if (position + 1 == lengths.size()) {
      edit.moveBody(loop.getBody(), end);
      edit.substitute(loop.getInductionVar(), index);
      continue;
    }
    IRMapping mapping;
    cloneWith(edit, loop.getBody()->without_terminator(), end,
              loop.getInductionVar(), index, mapping);
    part.walk([&](BlockOp copy) {
      copy.setBlockName(
          getFreshBlockName(copy, copy.getBlockName() + "_" + name));
    });
  }
  edit.erase(loop);
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return parts;
}

Outcome<ForOp> tir::addUnitLoop(RewriterBase &rewriter, Operation *op) {
  if (!isa<ForOp, BlockOp>(op))
    return refuse(op) << "is the root, and cannot be put in a loop";
  Edit edit(rewriter, op);
  auto loop = edit.create<ForOp>(op, op->getLoc(), "u", 1);
  edit.move(op, loop.getBody()->getTerminator());
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return loop;
}
