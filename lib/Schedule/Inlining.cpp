//===- Inlining.cpp - Doing the work of a block in another ----------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/Coverage.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

/// The one store of `block`, which must do nothing else but load and compute.
static Outcome<StoreOp> getOnlyStore(BlockOp block) {
  if (block.getInit())
    return refuse(block) << "is a reduction, and cannot be inlined";
  Accesses writes = collectAccesses(block);
  llvm::erase_if(writes, [](const Access &access) { return !access.isWrite; });
  if (writes.size() != 1 || !isa<StoreOp>(writes[0].op) ||
      writes[0].op->getParentOp() != block || findCheck(block, block) ||
      isDefinedIn(writes[0].buffer, block.getBody()))
    return refuse(block) << "must have one store, under no branch or loop, and "
                            "no other effect";
  return cast<StoreOp>(writes[0].op);
}

static Outcome<> checkTemporary(BlockOp block, Value buffer) {
  if (isPlainTemporary(buffer))
    return accepted();
  return refuse(block)
         << "writes " << getBufferName(buffer)
         << ", which is an output or has a view, so its store must stay";
}

/// The value of each iterator of `block` in the run in which `access` touches
/// the element `point`. Each subscript must be `c + v`, `c - v` or invariant.
static std::optional<SmallVector<IndexExpr>>
solveIterators(BlockOp block, Operation *access, ArrayRef<IndexExpr> point) {
  Block *body = block.getBody();
  auto isOwn = [&](Value value) { return isDefinedIn(value, body); };
  SmallVector<IndexExpr> values(body->getNumArguments(), IndexExpr::invalid());
  for (auto [given, wanted] : llvm::zip_equal(getSubscripts(access), point)) {
    IndexExpr subscript = resolve(given, body);
    IndexExpr own = subscript.selectTerms(
        [&](const Term &term) { return IndexExpr(term.atom).anyValue(isOwn); });
    if (own == 0)
      continue;
    int64_t sign = own.asVariable() ? 1 : -1;
    Value iterator = (own * sign).asVariable();
    if (BlockOp::getOwner(iterator) != block)
      return std::nullopt;
    values[cast<BlockArgument>(iterator).getArgNumber()] =
        (wanted - subscript + own) * sign;
  }
  for (auto [value, iterator, variable] :
       llvm::zip_equal(values, block.getIterators(), body->getArguments())) {
    if (value.isValid())
      continue;
    if (!variable.use_empty() && resolve(iterator.binding) != 0 &&
        !getInterval(resolve(iterator.binding)).isWithin(0, 0))
      return std::nullopt;
    value = 0;
  }
  return values;
}

static Refusal refuseSubscripts(BlockOp block, Value buffer) {
  return refuse(block) << "cannot be inlined: its subscripts of "
                       << getBufferName(buffer) << " do not give its iterators";
}

/// 1. The block is one store to a temporary that nothing else writes, whose
///    subscripts give its iterators.
/// 2. It computes all that is read of the temporary, before that is read.
/// 3. Its inputs are not written in between.
Outcome<> tir::computeInline(RewriterBase &rewriter, BlockOp block) {
  Outcome<StoreOp> only = getOnlyStore(block);
  if (only.isRefused())
    return only.getRefusal();
  StoreOp store = *only;
  Value buffer = store.getBuffer();
  if (Outcome<> temporary = checkTemporary(block, buffer);
      temporary.isRefused())
    return temporary;

  Edit edit(rewriter, block);
  SmallVector<Operation *> loads;
  for (const Access &use : collectAccessesTo(buffer)) {
    if (use.op == store)
      continue;
    if (use.isWrite || block->isAncestor(use.op))
      return refuse(block) << "must be the only writer of "
                           << getBufferName(buffer) << ", and not read it"
                           << Note{use.op->getLoc(), "it is used here"};
    Block *scope = findCommonBlock(block, use.op);
    if (bypassesIterators(block, scope))
      return refuse(block)
             << "uses a value of its loops other than through its iterators";
    if (!isWrittenEarlier(collectAccesses(use.op, scope).front(),
                          collectAccesses(store, scope), scope))
      return refuse(block) << "is not proved to compute all that its consumers "
                              "read, before they read it"
                           << Note{use.op->getLoc(), "this reads it"};
    Accesses passed =
        collectAccesses(scope->findAncestorOpInBlock(*block),
                        scope->findAncestorOpInBlock(*use.op), scope);
    if (Dependence clobber =
            findClobber(edit.aliasing, block, passed, use.op, scope))
      return refuse(block)
             << "cannot be inlined: its inputs are written on the way"
             << *clobber;
    loads.push_back(use.op);
  }

  Block *body = block.getBody();
  for (Operation *load : loads) {
    auto values = solveIterators(block, store, getSubscripts(load));
    if (!values)
      return refuseSubscripts(block, buffer);
    IRMapping mapping;
    cloneWith(edit, {body->begin(), std::next(store->getIterator())}, load,
              body->getArguments(), *values, mapping);
    Operation *copy = mapping.lookup(store.getOperation());
    SmallVector<Value> operands(copy->getOperands());
    edit.erase(copy);
    edit.replace(load->getResult(0), operands.front());
    edit.erase(load);
  }
  eraseWithLoops(edit, block);
  eraseUnused(edit, buffer);
  return edit.commit();
}

//===----------------------------------------------------------------------===//
// Into a producer
//===----------------------------------------------------------------------===//

namespace {
/// Copies the body of a consumer to just after the store of its producer.
class ConsumerInliner {
public:
  ConsumerInliner(Edit &edit, BlockOp consumer, BlockOp producer, StoreOp store)
      : edit(edit), consumer(consumer), producer(producer), store(store),
        scope(findCommonBlock(consumer, producer)) {}

  /// The copy runs where `guards`, on the producer's iterators, hold. If
  /// `skipsProducer`, the producer no longer runs where the copy does not.
  Outcome<> run(SmallVector<Condition> guards, bool skipsProducer);

  IRMapping mapping;
  /// The consumer's loads of what the producer stores.
  SmallVector<Operation *> loads;
  /// What the consumer's reads take for granted, if they are defined.
  SmallVector<Condition> givens;

private:
  Outcome<SmallVector<IndexExpr>> solve();

  Edit &edit;
  BlockOp consumer, producer;
  StoreOp store;
  Block *scope;
};
} // namespace

Outcome<SmallVector<IndexExpr>> ConsumerInliner::solve() {
  Value buffer = store.getBuffer();
  if (!standsBefore(producer, consumer) || bypassesIterators(consumer, scope) ||
      consumer->getParentOfType<BlockOp>() !=
          producer->getParentOfType<BlockOp>())
    return refuse(consumer)
           << "must stand after " << producer
           << " in one parent, and use its loops only through its iterators";
  if (Dependence dependence = findSpatialDependence(edit.aliasing, consumer))
    return refuse(consumer)
           << "cannot be moved: its points depend on each other" << *dependence;
  if (llvm::is_contained(consumer.getReduces(), true) ||
      mayRepeat(Footprint::ofIterators(consumer, scope), scope))
    return refuse(consumer)
           << "cannot be moved: it reduces, or may run twice for one point";
  Accesses reads = collectAccesses(consumer, consumer.getBody());
  llvm::erase_if(reads,
                 [&](const Access &access) { return access.buffer != buffer; });
  for (const Access &read : reads) {
    if (read.isWrite || read.indices != reads.front().indices)
      return refuse(consumer) << "must read one element of "
                              << getBufferName(buffer) << ", and not write it";
    loads.push_back(read.op);
  }
  if (loads.empty())
    return refuse(consumer) << "does not read what " << producer << " writes";
  if (auto values = solveIterators(consumer, loads.front(), store.getExprs()))
    return *values;
  return refuseSubscripts(consumer, buffer);
}

Outcome<> ConsumerInliner::run(SmallVector<Condition> guards,
                               bool skipsProducer) {
  Outcome<SmallVector<IndexExpr>> values = solve();
  if (values.isRefused())
    return values.getRefusal();
  Operation *first = scope->findAncestorOpInBlock(*producer);
  Operation *last = scope->findAncestorOpInBlock(*consumer);
  if (Outcome<> safe = checkOvertaking(consumer, consumer, first, last);
      safe.isRefused())
    return safe;
  Footprint before = Footprint::ofIterators(consumer, scope);
  before.domain.guards.append(givens);
  struct Ordering {
    Operation *own, *other;
    bool isOtherFirst;
  };
  SmallVector<Ordering> orderings;
  for (const Access &own : collectAccesses(consumer, scope))
    for (const Access &other : collectAccesses(first, last, scope)) {
      if (consumer->isAncestor(other.op) ||
          !findDependence(edit.aliasing, own, other, scope))
        continue;
      if (!own.isElement || !other.isElement)
        return refuse(consumer) << "cannot be moved past " << other.op;
      if (findOrderedDependence(edit.aliasing, other, own, scope))
        orderings.push_back({own.op, other.op, true});
      if (findOrderedDependence(edit.aliasing, own, other, scope))
        orderings.push_back({own.op, other.op, false});
    }

  // Its own conditions, where they are on loops that are its iterators.
  SmallVector<Value> loops;
  for (auto [iterator, value] :
       llvm::zip_equal(consumer.getIterators(), *values)) {
    guards.append({Condition::lessEqual(0, value),
                   Condition::less(value, iterator.extent)});
    loops.push_back(iterator.binding.asVariable());
  }
  for (const Condition &condition : consumer.getPredicate())
    if (!condition.expr.anyValue([&](Value v) {
          return variesIn(v, scope) && !llvm::is_contained(loops, v);
        }))
      guards.push_back(
          condition.with(substituteAll(condition.expr, loops, *values)));
  Operation *point = store->getNextNode();
  if (skipsProducer) {
    restrictBlock(edit, producer, guards);
  } else if (guards = finishPredicate(edit, guards, point); !guards.empty()) {
    point = edit.create<IfOp>(point, consumer.getLoc(), guards)
                .getThenBlock()
                ->getTerminator();
  }
  cloneWith(edit, consumer.getBody()->without_terminator(), point,
            consumer.getBody()->getArguments(), *values, mapping);
  if (const std::optional<Refusal> &spoiler = edit.getSpoiler())
    return *spoiler;

  Footprint after = {point, {}, Domain::of(point, scope)};
  for (const IndexExpr &value : *values)
    after.indices.push_back(resolve(value, scope));
  // Where a subscript is invariant, `solve` has not tied the two together.
  Footprint stored = after, loaded = after;
  stored.indices = collectAccesses(store, scope).front().indices;
  loaded.indices =
      collectAccesses(mapping.lookup(loads.front()), scope).front().indices;
  if (stored.indices != loaded.indices || mayRepeat(after, scope) ||
      !covers(before, after, scope) || !covers(after, before, scope))
    return refuse(consumer)
           << "cannot move into " << producer
           << ", which is not proved to give each of its points exactly once"
           << (producer.getInit() ? "; a reduction that may be empty gives none"
                                  : "");
  for (const Ordering &ordering : orderings) {
    Access own = collectAccesses(mapping.lookup(ordering.own), scope).front();
    Access other = collectAccesses(ordering.other, scope).front();
    if (Dependence reversed =
            ordering.isOtherFirst
                ? findOrderedDependence(edit.aliasing, own, other, scope)
                : findOrderedDependence(edit.aliasing, other, own, scope))
      return refuse(consumer)
             << "cannot move into " << producer
             << ": these accesses would change order" << *reversed;
  }
  return accepted();
}

/// 1. The block and its one producer are each one store, and no reduction.
/// 2. The producer writes a temporary that nothing else uses.
/// 3. The block reads one element of it, whose subscripts give its iterators.
/// 4. It runs once for each of the same points, and keeps every dependence.
Outcome<> tir::reverseComputeInline(RewriterBase &rewriter, BlockOp block) {
  if (Outcome<StoreOp> own = getOnlyStore(block); own.isRefused())
    return own.getRefusal();
  Blocks producers = getProducers(block);
  if (producers.size() != 1)
    return refuse(block) << "has " << producers.size()
                         << " producers, and needs exactly one";
  BlockOp producer = producers.front();
  Outcome<StoreOp> store = getOnlyStore(producer);
  if (store.isRefused())
    return store.getRefusal();
  Value buffer = store->getBuffer(), value = store->getValue();
  if (Outcome<> temporary = checkTemporary(producer, buffer);
      temporary.isRefused())
    return temporary;
  for (const Access &use : collectAccessesTo(buffer))
    if (use.op != *store && !block->isAncestor(use.op))
      return refuse(block) << "is not the only user of "
                           << getBufferName(buffer)
                           << Note{use.op->getLoc(), "this uses it too"};

  Edit edit(rewriter, block);
  ConsumerInliner absorption(edit, block, producer, *store);
  if (Outcome<> moved = absorption.run({}, /*skipsProducer=*/true);
      moved.isRefused())
    return moved;
  for (Operation *load : absorption.loads) {
    Operation *copy = absorption.mapping.lookup(load);
    edit.replace(copy->getResult(0), value);
    edit.erase(copy);
  }
  edit.erase(*store);
  eraseWithLoops(edit, block);
  eraseUnused(edit, buffer);
  return edit.commit();
}

/// 1. The reduction has an init, and one other store.
/// 2. The epilogue is one store, and keeps rules 3 and 4 above.
Outcome<> tir::fuseReductionEpilogue(RewriterBase &rewriter, BlockOp reduction,
                                     BlockOp epilogue) {
  auto stores = reduction.getBody()->getOps<StoreOp>();
  if (!reduction.getInit() || !llvm::hasSingleElement(stores))
    return refuse(reduction) << "must have an init, and one other store";
  if (Outcome<StoreOp> own = getOnlyStore(epilogue); own.isRefused())
    return own.getRefusal();
  if (reduction->getParentOfType<FunctionOpInterface>() !=
      epilogue->getParentOfType<FunctionOpInterface>())
    return refuse(epilogue)
           << "and " << reduction << " are not in one function";

  Edit edit(rewriter, epilogue);
  StoreOp store = *stores.begin();
  ConsumerInliner absorption(edit, epilogue, reduction, store);
  // After an empty reduction a temporary is undefined, and so is all that is
  // computed from it, unless something chooses another value.
  bool needsTerms =
      isPlainTemporary(store.getBuffer()) &&
      llvm::all_of(collectAccessesTo(store.getBuffer()),
                   [&](const Access &use) {
                     return !use.isWrite || reduction->isAncestor(use.op);
                   }) &&
      !epilogue
           .walk([](Operation *op) {
             return isa<arith::SelectOp, scf::IfOp>(op)
                        ? WalkResult::interrupt()
                        : WalkResult::advance();
           })
           .wasInterrupted();
  SmallVector<Condition> isLast;
  for (auto [iterator, variable] :
       llvm::zip_equal(reduction.getIterators(), getVariables(reduction))) {
    if (!iterator.isReduce)
      continue;
    isLast.push_back(Condition::equal(variable, iterator.extent - 1));
    if (needsTerms)
      absorption.givens.push_back(Condition::less(0, resolve(iterator.extent)));
  }
  if (Outcome<> moved = absorption.run(isLast, /*skipsProducer=*/false);
      moved.isRefused())
    return moved;
  eraseWithLoops(edit, epilogue);
  return edit.commit();
}
