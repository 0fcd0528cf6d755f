//===- RFactor.cpp - rfactor ----------------------------------------------===//

#include "Combiner.h"
#include "Nest.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "Dialect/Tir/Utils/Complex.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
class Factoring {
public:
  Factoring(RewriterBase &rewriter, ForOp loop, BlockOp block,
            Combiner combiner)
      : edit(rewriter, block), loop(loop), block(block), body(block.getBody()),
        combiner(std::move(combiner)), nest(getOwnLoops(block)) {}

  Outcome<> check();
  Outcome<BlockOp> rewrite(int64_t axis);

private:
  bool usesReduceLoop(const IndexExpr &expr) {
    return resolve(expr).anyValue([&](Value value) {
      return llvm::is_contained(reduceVariables, value);
    });
  }
  IndexExpr atStart(const IndexExpr &expr) {
    return substituteAll(resolve(expr, scope), reduceVariables,
                         SmallVector<IndexExpr>(reduceVariables.size()));
  }
  Outcome<> checkStart();
  Outcome<> checkTies();
  SmallVector<IndexExpr> getPartialElement(ArrayRef<IndexExpr> element,
                                           const IndexExpr &group);
  BlockOp buildPartial();
  void buildJoin();
  void buildRetry(Operation *point, ArrayRef<IndexExpr> values);

  Edit edit;
  ForOp loop;
  BlockOp block;
  Block *body, *scope = nullptr;
  Combiner combiner;
  Loops nest;
  SmallVector<Value> reduceVariables, partials;
  int64_t position = 0;
};
} // namespace

/// The init must run in the first iteration, and in no other.
Outcome<> Factoring::checkStart() {
  SmallVector<Condition> facts =
      Domain::of(body->getTerminator(), scope).getFacts();
  SmallVector<Condition> needed;
  for (const Condition &condition : block.getPredicate())
    needed.push_back(condition.with(atStart(condition.expr)));
  for (const Iterator &iterator : block.getIterators())
    if (iterator.isReduce && block.getInit())
      needed.push_back(Condition::equal(atStart(iterator.binding), 0));
  if (!llvm::all_of(needed, [&](const Condition &condition) {
        return implies(facts, condition);
      }))
    return refuse(block)
           << "is not proved to start in the first iteration of its loops";
  return accepted();
}

/// Groups that interleave lose the order of their terms, which then the indices
/// must tell. So they must if the last wins, or a group's init could.
Outcome<> Factoring::checkTies() {
  using Tie = Combiner::Tie;
  InitOp init = block.getInit();
  if (!init)
    return refuse(block) << "selects, and needs an init";
  if (combiner.tie == Tie::Least || combiner.tie == Tie::Greatest ||
      (combiner.tie == Tie::First &&
       loop.getInductionVar() == reduceVariables.front()))
    return accepted();
  auto cast = combiner.index.getDefiningOp<arith::IndexCastOp>();
  IndexExpr rest =
      cast && (cast.getType().isInteger(32) || cast.getType().isInteger(64))
          ? resolve(IndexExpr(cast.getIn()))
          : IndexExpr::invalid();
  // Each loop must step over all that those inside it reach.
  bool grows = isNonNegative(rest);
  for (Value variable : reduceVariables) {
    int64_t step = rest.getCoefficient(Atom::variable(variable));
    rest = rest - IndexExpr(variable) * step;
    grows &= getInterval(rest).isWithin(0, step - 1);
  }
  for (StoreOp start : init.getBody()->getOps<StoreOp>())
    if (start.getBuffer() == combiner.stores[1].getBuffer())
      grows &= getConstantIntValue(start.getValue()).value_or(1) <= 0;
  if (!grows)
    return refuse(loop)
           << "cannot be factored: equal values would give another index"
           << Note{block.getLoc(), "compare the "
                                   "indices where the values are equal"};
  combiner.tie = combiner.tie == Tie::First ? Tie::Least : Tie::Greatest;
  return accepted();
}

Outcome<> Factoring::check() {
  if (!llvm::is_contained(nest, loop))
    return refuse(loop) << "must hold only loops and one block";
  scope = nest.front()->getBlock();
  SmallVector<Iterator> iterators = block.getIterators();
  for (ForOp each : nest)
    if (llvm::none_of(iterators, [&](const Iterator &iterator) {
          return !iterator.isReduce &&
                 resolve(iterator.binding).uses(each.getInductionVar());
        }))
      reduceVariables.push_back(each.getInductionVar());
  if (!llvm::is_contained(reduceVariables, loop.getInductionVar()))
    return refuse(loop) << "serves a spatial iterator, and only a reduce loop "
                           "can be factored";
  auto varies = [&](Value value) { return variesIn(value, scope); };
  for (const Iterator &iterator : iterators)
    if (iterator.isReduce &&
        resolve(iterator.binding).anyValue([&](Value value) {
          return (ForOp::getOwner(value) || varies(value)) &&
                 !llvm::is_contained(reduceVariables, value);
        }))
      return refuse(block) << "must have reduce loops of its own, which serve "
                              "no spatial iterator";
  for (ForOp each : nest)
    if (resolve(each.getExtent()).anyValue(varies))
      return refuse(each) << "has an extent that depends on another loop";
  if (bypassesIterators(block, scope) || findCheck(block, block) ||
      mayRepeat(Footprint::ofIterators(block, scope), scope))
    return refuse(block) << "must run once for each point, use its loops only "
                            "through its iterators, and check nothing";
  if (Dependence dependence = findSpatialDependence(edit.aliasing, block))
    return refuse(block)
           << "cannot be factored: its points depend on each other"
           << *dependence;

  for (StoreOp store : combiner.stores) {
    Access update = collectAccesses(store, body).front();
    bool isStarted = !block.getInit() || !combiner.isSelection;
    for (const Access &access : collectAccesses(block, body)) {
      if (!edit.aliasing.mayAlias(access.buffer, update.buffer))
        continue;
      if (access.buffer != update.buffer || access.indices != update.indices ||
          isDefinedIn(update.buffer, body) ||
          llvm::any_of(access.indices, [&](const IndexExpr &index) {
            return usesReduceLoop(index) || index.anyValue([&](Value v) {
              return isDefinedIn(v, body) && BlockOp::getOwner(v) != block;
            });
          }))
        return refuse(block) << "must reduce into one element of "
                             << getBufferName(update.buffer)
                             << ", which its spatial iterators give";
      isStarted |= access.isWrite && isa<InitOp>(access.op->getParentOp());
    }
    if (!isStarted)
      return refuse(block) << "selects, and its init must set "
                           << getBufferName(update.buffer);
  }
  if (InitOp init = block.getInit())
    for (const Access &access : collectAccesses(init))
      if (access.isWrite == llvm::none_of(combiner.stores, [&](StoreOp s) {
            return s.getBuffer() == access.buffer;
          }))
        return refuse(block) << "must have an init that only sets its results";
  if (Outcome<> start = checkStart(); start.isRefused())
    return start;
  return combiner.isSelection ? checkTies() : accepted();
}

SmallVector<IndexExpr> Factoring::getPartialElement(ArrayRef<IndexExpr> element,
                                                    const IndexExpr &group) {
  SmallVector<IndexExpr> indices(element);
  indices.insert(
      indices.begin() +
          std::min<int64_t>(position, static_cast<int64_t>(indices.size())),
      group);
  return indices;
}

BlockOp Factoring::buildPartial() {
  Operation *point = nest.front();
  SmallVector<Value> olds;
  SmallVector<IndexExpr> news;
  SmallVector<Iterator> iterators, reduces;
  for (ForOp old : nest) {
    IndexExpr extent = edit.makeStorable(old.getExtent(), point);
    auto copy = edit.create<ForOp>(point, old.getLoc(), old.getLoopName(),
                                   extent, old.getKind());
    copy.setThreadAttr(old.getThreadAttr());
    point = copy.getBody()->getTerminator();
    olds.push_back(old.getInductionVar());
    news.emplace_back(copy.getInductionVar());
    if (llvm::is_contained(reduceVariables, olds.back()))
      reduces.push_back(
          {"v" + old.getLoopName().str(), old != loop, extent, news.back()});
  }
  auto translate = [&](const IndexExpr &expr) {
    return edit.makeStorable(substituteAll(resolve(expr, scope), olds, news),
                             point);
  };
  iterators = reduces;
  for (const Iterator &iterator : block.getIterators())
    if (!iterator.isReduce)
      iterators.push_back({iterator.name, false, translate(iterator.extent),
                           translate(iterator.binding)});
  // A condition on the reduce loops must not keep the init from running.
  SmallVector<Condition> predicate, guards;
  for (const Condition &condition : block.getPredicate())
    (usesReduceLoop(condition.expr) ? guards : predicate)
        .push_back(condition.with(translate(condition.expr)));
  auto partial = edit.create<BlockOp>(
      point, block.getLoc(),
      getFreshBlockName(block, block.getBlockName() + "_rf"), iterators,
      predicate);

  SmallVector<IndexExpr> own = getVariables(partial), values;
  SmallVector<Value> reduceLoops = llvm::map_to_vector(
      reduces, [](const Iterator &it) { return it.binding.asVariable(); });
  const IndexExpr *nextSpatial = own.begin() + reduces.size();
  for (const Iterator &iterator : block.getIterators())
    values.push_back(
        iterator.isReduce
            ? substituteAll(translate(iterator.binding), reduceLoops, own)
            : *nextSpatial++);
  IndexExpr group = own[llvm::find(reduceVariables, loop.getInductionVar()) -
                        reduceVariables.begin()];

  Operation *end = partial.getBody()->getTerminator();
  auto init = edit.create<InitOp>(end, block.getLoc());
  OpBuilder builder(init);
  InitOp::ensureTerminator(init.getRegion(), builder, init.getLoc());
  Operation *initEnd = init.getBody()->getTerminator();
  if (!guards.empty()) {
    for (Condition &guard : guards) {
      for (auto [iterator, variable] : llvm::zip_equal(iterators, own))
        if (Value bound = iterator.binding.asVariable())
          guard.expr = guard.expr.substitute(bound, variable);
    }
    end = edit.create<IfOp>(end, block.getLoc(), guards)
              .getThenBlock()
              ->getTerminator();
  }
  IRMapping mapping;
  cloneWith(edit, body->without_terminator(), end, body->getArguments(), values,
            mapping);
  if (combiner.takesNaN) {
    Operation *store = mapping.lookup(combiner.stores[0].getOperation());
    Value kept = Combiner::keepNaN(edit, store, store->getOperand(0),
                                   mapping.lookup(combiner.best),
                                   mapping.lookupOrDefault(combiner.value));
    edit.modify(store, [&] { store->setOperand(0, kept); });
  }
  // The start of a selection may be repeated, but a bias must be added once.
  if (InitOp original = block.getInit()) {
    auto copy = cast<InitOp>(mapping.lookup(original.getOperation()));
    if (combiner.isSelection) {
      SetVector<Value> captured;
      getUsedValuesDefinedAbove(copy.getRegion(), copy.getRegion(), captured);
      for (Value value : captured)
        edit.makeAvailable(value, init);
      edit.moveBody(copy.getBody(), initEnd);
    }
    edit.erase(copy);
  }
  for (auto [i, store] : llvm::enumerate(combiner.stores)) {
    SmallVector<IndexExpr> element;
    for (const IndexExpr &index : store.getExprs())
      element.push_back(edit.makeStorable(
          substituteAll(resolve(index, body), body->getArguments(), values),
          init));
    if (!combiner.isSelection) {
      OpBuilder detached(block.getContext());
      OwningOpRef<Operation *> identity =
          createConstant(detached, block.getLoc(), store.getValue().getType(),
                         combiner.getIdentity(i))
              .getDefiningOp();
      IRMapping none;
      edit.create<StoreOp>(
          initEnd, block.getLoc(),
          edit.clone(*identity, nest.front()->getPrevNode(), none)
              ->getResult(0),
          store.getBuffer(), element);
    }
    for (Operation *user : llvm::to_vector(store.getBuffer().getUsers()))
      if (partial->isAncestor(user) && isa<LoadOp, StoreOp>(user))
        edit.modify(user, [&, i = i] {
          getBufferOperand(user)->set(partials[i]);
          cast<IndexedOpInterface>(user).setExprs(
              getPartialElement(element, group));
        });
  }
  return partial;
}

/// Runs the whole reduction for one point as it was, just before `point`.
/// `given` holds the spatial iterators.
void Factoring::buildRetry(Operation *point, ArrayRef<IndexExpr> given) {
  SmallVector<IndexExpr> values(given), counters;
  IRMapping first, second;
  cloneWith(edit, {body->begin(), std::next(block.getInit()->getIterator())},
            point, body->getArguments(), values, first);
  auto init = cast<InitOp>(first.lookup(block.getInit().getOperation()));
  edit.moveBody(init.getBody(), point);
  edit.erase(init);

  for (Value variable : reduceVariables) {
    ForOp old = ForOp::getOwner(variable);
    auto copy = edit.create<ForOp>(point, old.getLoc(),
                                   (old.getLoopName() + "_retry").str(),
                                   old.getExtent());
    counters.emplace_back(copy.getInductionVar());
    point = copy.getBody()->getTerminator();
  }
  auto translate = [&](const IndexExpr &expr) {
    return edit.makeStorable(
        substituteAll(resolve(expr, scope), reduceVariables, counters), point);
  };
  SmallVector<Condition> guards;
  for (const Condition &condition : block.getPredicate())
    if (usesReduceLoop(condition.expr))
      guards.push_back(condition.with(translate(condition.expr)));
  if (!guards.empty())
    point = edit.create<IfOp>(point, block.getLoc(), guards)
                .getThenBlock()
                ->getTerminator();
  for (auto [value, iterator] : llvm::zip_equal(values, block.getIterators()))
    if (iterator.isReduce)
      value = translate(iterator.binding);
  cloneWith(edit, body->without_terminator(), point, body->getArguments(),
            values, second);
  edit.erase(second.lookup(block.getInit().getOperation()));
}

void Factoring::buildJoin() {
  SmallVector<Iterator> iterators = {{"v" + loop.getLoopName().str(), true,
                                      loop.getExtent(),
                                      IndexExpr(loop.getInductionVar())}};
  for (const Iterator &iterator : block.getIterators())
    if (!iterator.isReduce)
      iterators.push_back(iterator);
  SmallVector<Condition> predicate;
  for (const Condition &condition : block.getPredicate())
    predicate.push_back(condition.with(atStart(condition.expr)));
  for (Value variable : reduceVariables)
    if (ForOp other = ForOp::getOwner(variable); other != loop)
      predicate.push_back(Condition::less(0, other.getExtent()));
  auto join = edit.create<BlockOp>(block, block.getLoc(), block.getBlockName(),
                                   iterators);

  SmallVector<IndexExpr> own = getVariables(join), values;
  const IndexExpr *nextSpatial = own.begin() + 1;
  for (bool isReduce : block.getReduces())
    values.push_back(isReduce ? 0 : *nextSpatial++);
  Operation *end = join.getBody()->getTerminator();
  if (InitOp init = block.getInit()) {
    // With all before it, which it may use. What it does not is erased.
    IRMapping mapping;
    cloneWith(edit, {body->begin(), std::next(init->getIterator())}, end,
              body->getArguments(), values, mapping);
    for (Operation &op : llvm::make_range(body->begin(), init->getIterator()))
      eraseUnused(edit, mapping.lookup(&op)->getResults());
  }
  SmallVector<Value> old, later;
  SmallVector<SmallVector<IndexExpr>> elements;
  for (auto [store, partial] : llvm::zip_equal(combiner.stores, partials)) {
    SmallVector<IndexExpr> &element = elements.emplace_back();
    for (const IndexExpr &index : store.getExprs())
      element.push_back(edit.makeStorable(
          substituteAll(resolve(index, body), body->getArguments(), values),
          end));
    old.push_back(
        edit.create<LoadOp>(end, block.getLoc(), store.getBuffer(), element));
    later.push_back(edit.create<LoadOp>(end, block.getLoc(), partial,
                                        getPartialElement(element, own[0])));
  }
  SmallVector<Value> joined = combiner.join(edit, end, old, later);
  for (auto [value, store, element] :
       llvm::zip_equal(joined, combiner.stores, elements))
    edit.create<StoreOp>(end, block.getLoc(), value, store.getBuffer(),
                         element);
  // No grouping gives what such a selection makes of a NaN. So the groups only
  // report one, and that point is then done again, in the old order.
  if (combiner.takesNaN) {
    Location loc = block.getLoc();
    end = edit.create<IfOp>(end, loc,
                            Condition::equal(own[0], loop.getExtent() - 1))
              .getThenBlock()
              ->getTerminator();
    Value best = edit.create<LoadOp>(end, loc, combiner.stores[0].getBuffer(),
                                     elements[0]);
    Value isNaN = edit.create<arith::CmpFOp>(
        end, loc, arith::CmpFPredicate::UNO, best, best);
    buildRetry(edit.create<scf::IfOp>(end, loc, isNaN).thenYield(), values);
  }
  edit.become(block, join);

  for (Value variable : reduceVariables)
    if (ForOp other = ForOp::getOwner(variable); other != loop) {
      edit.moveBody(other.getBody(), other);
      edit.erase(other);
    }
  restrictBlock(edit, block, predicate);
}

Outcome<BlockOp> Factoring::rewrite(int64_t axis) {
  int64_t rank = combiner.stores[0].getBuffer().getType().getRank();
  if (axis < -rank - 1 || axis > rank)
    return refuse(block) << "writes a buffer of rank " << rank
                         << ", so the axis must be from " << -rank - 1 << " to "
                         << rank;
  position = axis < 0 ? axis + rank + 1 : axis;
  for (StoreOp store : combiner.stores)
    partials.push_back(createBuffer(
        edit, nest.front(), getBufferName(store.getBuffer()) + "_rf",
        getPartialElement(getShape(store.getBuffer()), loop.getExtent()),
        store.getBuffer()));
  BlockOp partial = buildPartial();
  buildJoin();
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return partial;
}

/// 1. The loop is a reduce loop of a perfect, rectangular nest around one
/// block.
/// 2. The block is a recognised reduction, whose points are independent.
/// 3. Its init, if any, comes first, and runs in the first iteration.
/// 4. In a selection, equal values still give the same index.
Outcome<BlockOp> tir::rfactor(RewriterBase &rewriter, ForOp loop,
                              int64_t axis) {
  Blocks blocks = getChildBlocks(loop);
  if (blocks.size() != 1)
    return refuse(loop) << "must hold only loops and one block";
  Outcome<Combiner> combiner = Combiner::of(blocks[0]);
  if (combiner.isRefused())
    return combiner.getRefusal();
  if (InitOp init = blocks[0].getInit())
    for (const Access &access : collectAccesses(blocks[0]))
      if (standsBefore(access.op, init) &&
          llvm::any_of(combiner->stores, [&](StoreOp store) {
            return store.getBuffer() == access.buffer;
          }))
        return refuse(blocks[0]) << "uses its result before its init";
  Factoring factoring(rewriter, loop, blocks[0], *combiner);
  if (Outcome<> legal = factoring.check(); legal.isRefused())
    return legal.getRefusal();
  return factoring.rewrite(axis);
}
