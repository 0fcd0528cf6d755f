//===- Relocation.cpp - Giving a block new loops --------------------------===//

#include "Relocation.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tir;

bool Relocation::usesReduceLoop(const IndexExpr &expr) const {
  return resolve(expr).anyValue([&](Value value) {
    return llvm::is_contained(reduceLoops, ForOp::getOwner(value));
  });
}

Outcome<> Relocation::checkIndependence() const {
  if (Dependence dependence = findSpatialDependence(edit->aliasing, block))
    return refuse(block) << "cannot be moved: its points depend on each other, "
                            "although its iterators are marked spatial"
                         << *dependence;
  return accepted();
}

Outcome<Relocation> Relocation::plan(Edit &edit, BlockOp block, ForOp target) {
  Block *scope = findCommonBlock(block, target.getBody()->getTerminator());
  if (!scope ||
      block->getParentOfType<BlockOp>() != target->getParentOfType<BlockOp>() ||
      block->getParentOfType<FunctionOpInterface>() !=
          target->getParentOfType<FunctionOpInterface>())
    return refuse(block) << "and " << target
                         << " are not in the same parent block or function";
  Relocation plan(edit, block, scope);
  Outcome<Loops> loops = getLoopsInside(block, scope);
  if (loops.isRefused())
    return loops.getRefusal();
  plan.oldLoops = *loops;
  if (Outcome<> independent = plan.checkIndependence(); independent.isRefused())
    return independent.getRefusal();

  SmallVector<Iterator> iterators = block.getIterators();
  plan.spans.resize(iterators.size());
  for (ForOp loop : plan.oldLoops)
    if (llvm::any_of(iterators, [&](const Iterator &iterator) {
          return iterator.isReduce &&
                 resolve(iterator.binding).uses(loop.getInductionVar());
        }))
      plan.reduceLoops.push_back(loop);

  // Each expression must belong to the reduction alone, or not at all.
  bool isMixed = false;
  auto classify = [&](const IndexExpr &expr, bool isReduce) {
    isMixed |= !isReduce ? plan.usesReduceLoop(expr)
                         : resolve(expr).anyValue([&](Value value) {
                             return variesIn(value, scope) &&
                                    !plan.usesReduceLoop(IndexExpr(value));
                           });
  };
  for (const Iterator &iterator : iterators)
    classify(iterator.binding, iterator.isReduce);
  for (const Condition &condition : block.getPredicate())
    classify(condition.expr, plan.usesReduceLoop(condition.expr));
  for (ForOp loop : plan.oldLoops)
    classify(loop.getExtent(), llvm::is_contained(plan.reduceLoops, loop));
  if (isMixed)
    return refuse(block)
           << "cannot be moved: a loop or a condition serves both "
              "its spatial and its reduce iterators";
  return plan;
}

ForOp Relocation::getOutermostReduceLoop() const {
  return reduceLoops.empty() ? nullptr : reduceLoops.front();
}

Footprint Relocation::withoutReduceLoops(Footprint footprint) const {
  llvm::erase_if(footprint.domain.loops, [&](const Domain::Loop &loop) {
    return llvm::is_contained(reduceLoops, loop.op);
  });
  for (const Condition &condition : BlockOp(block).getPredicate())
    if (usesReduceLoop(condition.expr))
      llvm::erase(footprint.domain.guards,
                  condition.with(resolve(condition.expr, scope)));
  // What is left is judged in their first iteration.
  for (Condition &guard : footprint.domain.guards)
    for (ForOp loop : reduceLoops)
      guard.expr = guard.expr.substitute(loop.getInductionVar(), 0);
  return footprint;
}

Footprint Relocation::getSpatialPoints() const {
  Footprint points = withoutReduceLoops(Footprint::ofIterators(block, scope));
  for (auto [index, isReduce] :
       llvm::zip_equal(points.indices, BlockOp(block).getReduces()))
    if (isReduce)
      index = 0;
  return points;
}

std::pair<Operation *, Operation *>
Relocation::getPassedOps(Operation *point) const {
  Operation *from = scope->findAncestorOpInBlock(*block);
  Operation *to = scope->findAncestorOpInBlock(*point);
  if (!from->isBeforeInBlock(to))
    return {to, from};
  return {from, to == point ? to->getPrevNode() : to};
}

void Relocation::fitTo(const Box &tile, ArrayRef<Footprint> accesses,
                       Value buffer, Fit fit) {
  Block *body = block.getBody();
  Box own = computeBox(accesses, &body->front(), getShape(buffer));
  for (auto [touched, wanted] : llvm::zip_equal(own.spans, tile.spans)) {
    // Look for `touched.min == stride * iterator + base`.
    IndexExpr leading = touched.min.selectTerms([&](const Term &term) {
      return IndexExpr(term.atom).anyValue(
          [&](Value value) { return variesIn(value, scope); });
    });
    if (leading.getTerms().size() != 1)
      continue;
    int64_t stride = leading.getTerms().front().coefficient;
    Value iterator = IndexExpr(leading.getTerms().front().atom).asVariable();
    if (BlockOp::getOwner(iterator) != block ||
        touched.extent.anyValue([&](Value v) { return variesIn(v, scope); }))
      continue;
    unsigned position = cast<BlockArgument>(iterator).getArgNumber();
    if (block.getReduces()[position] || spans[position])
      continue;

    // A point fits if its last element is at least `low`, and its first or last
    // is at most `high`. A negative stride swaps what these bound.
    IndexExpr base = touched.min - leading, reach = touched.extent - 1;
    auto fromLow = [&](const IndexExpr &low) { return low - base - reach; };
    auto fromHigh = [&](const IndexExpr &high) {
      return high - base - (fit == Fit::Last ? reach : 0);
    };
    SmallVector<IndexExpr> lows = {fromLow(wanted.min)};
    SmallVector<IndexExpr> highs = {fromHigh(wanted.min + wanted.extent - 1)};
    llvm::append_range(lows, llvm::map_range(wanted.floors, fromLow));
    llvm::append_range(highs, llvm::map_range(wanted.ceilings, fromHigh));
    if (stride < 0)
      std::swap(lows, highs);
    int64_t sign = stride < 0 ? -1 : 1;

    Span span;
    for (const IndexExpr &low : lows)
      span.floors.push_back(simplify((low * sign).ceilDiv(stride * sign)));
    for (const IndexExpr &high : highs)
      span.ceilings.push_back(simplify((high * sign).floorDiv(stride * sign)));
    span.min = span.floors.front();
    span.extent = simplify(span.ceilings.front() - span.min + 1);
    if (std::optional<int64_t> most = getInterval(span.extent).max)
      span.extent = std::max<int64_t>(*most, 0);
    spans[position] = span;
  }
}

bool Relocation::uses(Value value) const {
  return llvm::any_of(spans, [&](const std::optional<Span> &span) {
    return span && (span->min.uses(value) || span->extent.uses(value));
  });
}

Nest Relocation::buildSpatialNest(Operation *point, bool preserveUnitLoops) {
  // The limits are those of the points that the block has now. Its iterators'
  // extents are a mere claim, and may be sizes that nothing relates to these.
  SmallVector<Iterator> iterators = block.getIterators();
  Footprint points = getSpatialPoints();
  Box present =
      computeBox(points, scope->findAncestorOpInBlock(*block),
                 llvm::map_to_vector(iterators, [&](const Iterator &iterator) {
                   return resolve(iterator.extent, scope);
                 }));
  SmallVector<Span, 0> box;
  SmallVector<Value> variables;
  for (auto [i, iterator] : llvm::enumerate(iterators)) {
    if (iterator.isReduce)
      continue;
    const Span &limit = present.spans[i];
    Span &span = box.emplace_back(spans[i].value_or(limit));
    span.floors.append(limit.floors);
    span.ceilings.append(limit.ceilings);
    variables.push_back(points.indices[i].asVariable());
  }
  Nest nest = buildNest(*edit, point, block.getLoc(), box, preserveUnitLoops);
  nest.predicate.append(present.conditions);

  // A condition on loops that are iterators themselves carries over.
  for (const Condition &guard : points.domain.guards) {
    IndexExpr renamed =
        guard.expr.mapLeaves([&](const Atom &leaf) -> IndexExpr {
          if (!variesIn(leaf.getValue(), scope))
            return leaf;
          const auto *found = llvm::find(variables, leaf.getValue());
          return found == variables.end()
                     ? IndexExpr::invalid()
                     : nest.indices[found - variables.begin()];
        });
    if (renamed.isValid())
      nest.predicate.push_back(guard.with(renamed));
  }
  return nest;
}

Outcome<> Relocation::move(Operation *point, ArrayRef<Condition> guards,
                           bool preserveUnitLoops) {
  SmallVector<Iterator> iterators = block.getIterators();
  Nest nest = buildSpatialNest(point, preserveUnitLoops);

  DenseMap<Value, Value> copies;
  auto copy = [&](const IndexExpr &expr) {
    return resolve(expr, scope).mapLeaves([&](const Atom &leaf) {
      Value variable = copies.lookup(leaf.getValue());
      return variable ? IndexExpr(variable) : leaf;
    });
  };
  Loops newReduceLoops;
  for (ForOp loop : reduceLoops) {
    ForOp again = newReduceLoops.emplace_back(edit->create<ForOp>(
        nest.point, loop.getLoc(), loop.getLoopName(),
        edit->makeStorable(copy(loop.getExtent()), nest.point),
        loop.getKind()));
    again.setThreadAttr(loop.getThreadAttr());
    copies[loop.getInductionVar()] = again.getInductionVar();
    nest.point = again.getBody()->getTerminator();
  }

  nest.predicate.append(guards.begin(), guards.end());
  SmallVector<Condition> predicate =
      finishPredicate(*edit, nest.predicate, nest.point);
  for (const Condition &condition : block.getPredicate())
    if (usesReduceLoop(condition.expr))
      predicate.push_back(
          condition.with(edit->makeStorable(copy(condition.expr), nest.point)));
  const IndexExpr *index = nest.indices.begin();
  for (Iterator &iterator : iterators) {
    iterator.extent = edit->makeStorable(iterator.extent, nest.point);
    iterator.binding = edit->makeStorable(
        iterator.isReduce ? copy(iterator.binding) : *index++, nest.point);
  }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(block.getRegion(), block.getRegion(), captured);
  for (Value value : captured)
    edit->makeAvailable(value, nest.point);
  if (const std::optional<Refusal> &spoiler = edit->getSpoiler())
    return *spoiler;

  edit->move(block, nest.point);
  edit->modify(block, [&] { block.setSignature(iterators, predicate); });
  reduceLoops = newReduceLoops;
  // The iterators may now take values that they did not take before.
  return checkIndependence();
}

Outcome<> Relocation::finish() {
  const auto *empty = llvm::find_if(oldLoops, [](ForOp loop) {
    return isMemoryEffectFree(loop) &&
           !loop.walk([](BlockOp) { return WalkResult::interrupt(); })
                .wasInterrupted();
  });
  if (empty != oldLoops.end())
    edit->erase(*empty);
  return edit->commit();
}
