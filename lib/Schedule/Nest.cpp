//===- Nest.cpp - Helpers of the primitives that make blocks --------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "Dialect/Tir/IR/Signedness.h"

#include "llvm/ADT/StringSet.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tir;

Nest tir::buildNest(Edit &edit, Operation *point, Location loc,
                    ArrayRef<Span> spans, bool preserveUnitLoops) {
  Nest nest = {point, {}, {}};
  unsigned numLoops = 0;
  for (const Span &span : spans) {
    IndexExpr index = span.min;
    if (preserveUnitLoops || span.extent != 1) {
      auto loop =
          edit.create<ForOp>(nest.point, loc, "ax" + std::to_string(numLoops++),
                             edit.makeStorable(span.extent, nest.point));
      index = index + IndexExpr(loop.getInductionVar());
      nest.point = loop.getBody()->getTerminator();
    }
    for (const IndexExpr &floor : span.floors)
      nest.predicate.push_back(Condition::lessEqual(floor, index));
    for (const IndexExpr &ceiling : span.ceilings)
      nest.predicate.push_back(Condition::lessEqual(index, ceiling));
    nest.indices.push_back(index);
  }
  return nest;
}

SmallVector<Condition> tir::finishPredicate(Edit &edit,
                                            ArrayRef<Condition> predicate,
                                            Operation *point) {
  if (edit.getSpoiler())
    return {};
  Block *within = point->getBlock();
  SmallVector<Condition> resolved;
  for (const Condition &condition : predicate)
    resolved.push_back(condition.with(resolve(condition.expr, within)));
  SmallVector<Condition> needed =
      pruneImplied(resolved, Domain::of(point, within).getFacts());
  for (Condition &condition : needed)
    condition.expr = edit.makeStorable(condition.expr, point);
  return needed;
}

Outcome<Loops> tir::getLoopsInside(Operation *op, Block *scope) {
  Loops loops;
  for (Operation *inner = op; inner->getBlock() != scope;) {
    inner = inner->getParentOp();
    auto loop = dyn_cast<ForOp>(inner);
    if (!loop)
      return refuse(op) << "cannot be taken out of " << inner
                        << Note{inner->getLoc(), "only loops can be left"};
    loops.insert(loops.begin(), loop);
  }
  return loops;
}

Loops tir::getOwnLoops(Operation *op) {
  Loops loops;
  while (auto loop = dyn_cast<ForOp>(op->getParentOp())) {
    if (!llvm::hasSingleElement(loop.getBody()->without_terminator()))
      break;
    loops.insert(loops.begin(), loop);
    op = loop;
  }
  return loops;
}

void tir::eraseUnused(Edit &edit, ValueRange values) {
  for (SmallVector<Value> pending(values); !pending.empty();) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (!op || !op->getBlock() || !isOpTriviallyDead(op))
      continue;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (!op->isProperAncestor(operand.getParentBlock()->getParentOp()) &&
            operand.getParentBlock()->getParentOp() != op)
          pending.push_back(operand);
    });
    edit.erase(op);
  }
}

void tir::eraseWithLoops(Edit &edit, Operation *op) {
  Loops loops = getOwnLoops(op);
  edit.erase(loops.empty() ? op : loops.front());
}

AllocBufferOp tir::createBuffer(Edit &edit, Operation *point, const Twine &name,
                                ArrayRef<IndexExpr> shape, Value like,
                                Scope scope) {
  Type element = getElementTypeOrSelf(like);
  SmallVector<int64_t> sizes;
  SmallVector<Value> dynamicSizes;
  int64_t bytes = getStorageBytes(element).value_or(1);
  for (const IndexExpr &extent : shape) {
    IndexExpr size = resolve(extent, point->getBlock());
    // A type cannot hold a size that overflows, but a check can refuse it.
    if (std::optional<int64_t> constant = size.asConstant();
        constant &&
        !llvm::MulOverflow(bytes, std::max<int64_t>(*constant, 1), bytes)) {
      sizes.push_back(std::max<int64_t>(*constant, 0));
      continue;
    }
    sizes.push_back(ShapedType::kDynamic);
    IndexExpr stored = edit.makeStorable(size, point);
    Value value = stored.asVariable()
                      ? stored.asVariable()
                      : edit.create<IndexOp>(point, point->getLoc(), stored);
    if (!isNonNegative(size))
      value = edit.create<arith::MaxSIOp>(
          point, point->getLoc(), value,
          edit.create<arith::ConstantIndexOp>(point, point->getLoc(), 0));
    dynamicSizes.push_back(value);
  }
  auto alloc = edit.create<AllocBufferOp>(point, point->getLoc(),
                                          MemRefType::get(sizes, element),
                                          name.str(), scope, dynamicSizes);
  copyUnsignedMark(like, alloc);
  return alloc;
}

BlockOp tir::createSweep(Edit &edit, Operation *point, const Twine &name,
                         ArrayRef<IndexExpr> extents) {
  std::string fresh = getFreshBlockName(point, name);
  Nest nest = buildNest(edit, point, point->getLoc(),
                        llvm::map_to_vector<0>(extents, Span::whole),
                        /*preserveUnitLoops=*/true);
  SmallVector<Iterator> iterators;
  for (auto [dim, extent] : llvm::enumerate(extents))
    iterators.push_back({"v" + std::to_string(dim), false,
                         edit.makeStorable(extent, nest.point),
                         nest.indices[dim]});
  return edit.create<BlockOp>(nest.point, point->getLoc(), fresh, iterators);
}

SmallVector<IndexExpr> tir::getVariables(BlockOp block) {
  return llvm::map_to_vector(
      block.getBody()->getArguments(),
      [](Value iterator) { return IndexExpr(iterator); });
}

IndexExpr tir::substituteAll(const IndexExpr &expr, ValueRange variables,
                             ArrayRef<IndexExpr> replacements) {
  return expr.mapLeaves([&](const Atom &leaf) -> IndexExpr {
    auto found = llvm::find(variables, leaf.getValue());
    return found == variables.end() ? leaf
                                    : replacements[found - variables.begin()];
  });
}

void tir::restrictBlock(Edit &edit, BlockOp block,
                        ArrayRef<Condition> conditions) {
  SmallVector<Iterator> iterators = block.getIterators();
  SmallVector<IndexExpr> bindings = llvm::map_to_vector(
      iterators, [](const Iterator &iterator) { return iterator.binding; });
  SmallVector<Condition> predicate = block.getPredicate();
  for (const Condition &condition : conditions)
    predicate.push_back(condition.with(
        substituteAll(resolve(condition.expr, block.getBody()),
                      block.getBody()->getArguments(), bindings)));
  predicate = finishPredicate(edit, predicate, block);
  edit.modify(block, [&] { block.setSignature(iterators, predicate); });
}

void tir::cloneWith(Edit &edit, iterator_range<Block::iterator> ops,
                    Operation *point, ValueRange variables,
                    ArrayRef<IndexExpr> replacements, IRMapping &mapping) {
  // Stand-ins first, since a mapping holds values and not expressions.
  SmallVector<Value> standIns;
  for (Value variable : variables) {
    standIns.push_back(edit.create<IndexOp>(point, point->getLoc(), 0));
    mapping.map(variable, standIns.back());
  }
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(ops))) {
    SetVector<Value> captured(llvm::from_range, op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), captured);
    for (Value value : captured)
      if (!mapping.contains(value))
        edit.makeAvailable(value, point);
    edit.clone(op, point, mapping);
  }
  edit.substitute(standIns, replacements);
  for (Value standIn : standIns)
    edit.erase(standIn.getDefiningOp());
}

bool tir::bypassesIterators(BlockOp block, Block *scope) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(block.getRegion(), block.getRegion(), captured);
  return llvm::any_of(captured,
                      [&](Value value) { return variesIn(value, scope); });
}

bool tir::isInInit(Operation *op, BlockOp block) {
  InitOp init = block.getInit();
  return init && init->isAncestor(op);
}

std::string tir::getFreshBlockName(Operation *op, const Twine &name) {
  llvm::StringSet<> taken;
  op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()->walk(
      [&](BlockOp block) { taken.insert(block.getBlockName()); });
  std::string fresh = name.str();
  for (unsigned number = 1; taken.contains(fresh); ++number)
    fresh = (name + "_" + Twine(number)).str();
  return fresh;
}

Dependence tir::findClobber(Aliasing &aliasing, BlockOp block,
                            ArrayRef<Access> passed, Operation *point,
                            Block *scope) {
  Operation *target = scope->findAncestorOpInBlock(*point);
  Accesses accesses = collectAccesses(block, scope);
  for (const Access &write : passed) {
    if (!write.isWrite || block->isAncestor(write.op))
      continue;
    // Writes that have all ended by then matter only if they came after a read.
    bool hasEnded =
        scope->findAncestorOpInBlock(*write.op)->isBeforeInBlock(target);
    for (const Access &own : accesses)
      if (Dependence dependence =
              hasEnded ? findOrderedDependence(aliasing, own, write, scope)
                       : findDependence(aliasing, write, own, scope))
        return dependence;
  }
  return std::nullopt;
}

Outcome<> tir::checkUnbound(ForOp loop, StringRef verb) {
  if (std::optional<StringRef> thread = loop.getThread())
    return refuse(loop) << "is bound to " << *thread << ", and cannot be "
                        << verb;
  return accepted();
}

bool tir::isHarmless(Operation *op) {
  WalkResult result = op->walk([](Operation *inner) {
    bool isSafe =
        isa_and_nonnull<TirDialect>(inner->getDialect())
            ? !isa<CheckOp, AssumeOp>(inner)
            : getBufferOperand(inner) || isSpeculatable(inner) ||
                  inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>();
    return isSafe ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted() &&
         llvm::all_of(collectAccesses(op), staysInBounds);
}

Outcome<> tir::checkOvertaking(Operation *subject, Operation *moved,
                               Operation *first, Operation *last) {
  Operation *check = findCheck(first, last);
  if (!check || isHarmless(moved))
    return accepted();
  return refuse(subject) << "would run ahead of a check that it may rely on"
                         << Note{check->getLoc(),
                                 describe(check) + " may end the call"};
}
