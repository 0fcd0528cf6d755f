//===- Caches.cpp - cache_read and cache_write ----------------------------===//
//
// A cache has the shape of its buffer and takes the same subscripts. Lowering
// shrinks it to the tile that is live, which is also what packs that tile.
//
//===----------------------------------------------------------------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/Coverage.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/IR/Signedness.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;

SmallVector<Value> tir::getBuffers(BlockOp block, bool isWrite) {
  SetVector<Value> buffers;
  for (const Access &access : collectAccesses(block))
    if (access.isElement && access.isWrite == isWrite &&
        !isDefinedIn(access.buffer, block.getBody()))
      buffers.insert(access.buffer);
  if (InitOp init = block.getInit(); init && !isWrite)
    for (const Access &access : collectAccesses(init))
      if (access.isWrite)
        buffers.remove(access.buffer);
  return SmallVector<Value>(buffers.getArrayRef());
}

Outcome<Value> tir::selectBuffer(BlockOp block, uint64_t index, bool isWrite) {
  SmallVector<Value> buffers = getBuffers(block, isWrite);
  if (index >= buffers.size()) {
    std::string list;
    for (auto [i, buffer] : llvm::enumerate(buffers))
      list +=
          (i ? ", " : "") + std::to_string(i) + " is " + getBufferName(buffer);
    return refuse(block) << "has no " << (isWrite ? "output " : "input ")
                         << index << "; "
                         << (list.empty() ? "it has none" : list);
  }
  if (!isElementType(
          cast<MemRefType>(buffers[index].getType()).getElementType()))
    return refuse(block) << "cannot cache a " << buffers[index].getType();
  return buffers[index];
}

/// The ops around `block`, itself included, that a copy of `buffer` may be put
/// next to: outermost first.
static Outcome<SmallVector<Operation *>> getAnchors(BlockOp block, Value buffer,
                                                    ForOp at) {
  if (at) {
    Operation *anchor = at.getBody()->findAncestorOpInBlock(*block);
    if (!anchor)
      return refuse(block) << "is not inside " << at;
    if (!isAvailableAt(buffer, anchor))
      return refuse(block) << "uses " << getBufferName(buffer)
                           << ", which does not exist yet directly under "
                           << at;
    return SmallVector<Operation *>{anchor};
  }
  SmallVector<Operation *> anchors = {block};
  for (Operation *op = block->getParentOp();
       isa<ForOp, IfOp>(op) && isAvailableAt(buffer, op);
       op = op->getParentOp())
    anchors.insert(anchors.begin(), op);
  return anchors;
}

namespace {

/// A cache that stands in for a buffer in the siblings from `first` to `last`.
class CacheStage {
public:
  CacheStage(Edit &edit, Value buffer, Scope scope, Operation *first,
             Operation *last)
      : edit(edit), buffer(buffer), shape(getShape(buffer)), first(first),
        hasCheck(findCheck(first, last)) {
    name = getFreshBlockName(first, getBufferName(buffer) + "_" +
                                        stringifyScope(scope));
    // As far out as it can be, so that compute_at may move the copies.
    Operation *point = first;
    while (!point->getParentOp()->hasTrait<OpTrait::IsIsolatedFromAbove>() &&
           isa<ForOp, IfOp>(point->getParentOp()) &&
           isAvailableAt(buffer, point->getParentOp()))
      point = point->getParentOp();
    auto type = cast<MemRefType>(buffer.getType());
    SmallVector<Value> sizes;
    for (auto [dim, size] : llvm::enumerate(shape)) {
      if (!type.isDynamicDim(dim))
        continue;
      IndexExpr stored = edit.makeStorable(size, point);
      sizes.push_back(
          stored.asVariable()
              ? stored.asVariable()
              : edit.create<IndexOp>(point, first->getLoc(), stored));
    }
    cache = edit.create<AllocBufferOp>(
        point, first->getLoc(),
        MemRefType::get(type.getShape(), type.getElementType()), name, scope,
        sizes);
    copyUnsignedMark(buffer, cache.getDefiningOp());
  }

  /// Copies the tile of `accesses` into the cache, ahead of them.
  BlockOp copyIn(ArrayRef<Access> accesses, StringRef suffix) {
    return copy(accesses, first, buffer, cache,
                getFreshBlockName(first, name + suffix));
  }

  /// Copies the tile of `accesses` back, just before `point`.
  BlockOp copyOut(ArrayRef<Access> accesses, Operation *point) {
    return copy(accesses, point, cache, buffer, name);
  }

  /// Whether `accesses` touch all that `copy` copies.
  bool isExact(BlockOp copy, ArrayRef<Access> accesses) const {
    Footprint points = Footprint::ofIterators(copy, first->getBlock());
    return llvm::any_of(accesses, [&](const Access &access) {
      return covers(access, points, first->getBlock());
    });
  }

  void redirect(ArrayRef<Access> accesses) {
    for (const Access &access : accesses)
      edit.modify(access.op, [&] { getBufferOperand(access.op)->set(cache); });
  }

private:
  BlockOp copy(ArrayRef<Access> accesses, Operation *point, Value from,
               Value to, StringRef blockName) {
    Location loc = accesses.front().op->getLoc();
    Box tile = computeBox(SmallVector<Footprint, 0>(accesses), first, shape);
    Nest nest =
        buildNest(edit, point, loc, tile.spans, /*preserveUnitLoops=*/true);
    nest.predicate.append(tile.conditions);
    SmallVector<Iterator> iterators;
    for (auto [dim, index] : llvm::enumerate(nest.indices))
      iterators.push_back({"v" + std::to_string(dim), false,
                           edit.makeStorable(shape[dim], nest.point),
                           edit.makeStorable(index, nest.point)});
    auto block =
        edit.create<BlockOp>(nest.point, loc, blockName, iterators,
                             finishPredicate(edit, nest.predicate, nest.point));

    // What the program does not touch itself may be outside the buffer.
    if (!edit.getSpoiler() && (hasCheck || !isExact(block, accesses))) {
      for (auto [index, size] : llvm::zip_equal(nest.indices, shape))
        nest.predicate.append(
            {Condition::lessEqual(0, index), Condition::less(index, size)});
      SmallVector<Condition> predicate =
          finishPredicate(edit, nest.predicate, block);
      edit.modify(block, [&] { block.setSignature(iterators, predicate); });
    }

    SmallVector<IndexExpr> indices;
    for (Value iterator : block.getBody()->getArguments())
      indices.emplace_back(iterator);
    Operation *end = block.getBody()->getTerminator();
    Value value = edit.create<LoadOp>(end, loc, from, indices);
    edit.create<StoreOp>(end, loc, value, to, indices);
    return block;
  }

  Edit &edit;
  Value buffer, cache;
  SmallVector<IndexExpr> shape;
  Operation *first;
  bool hasCheck;
  std::string name;
};

} // namespace

/// A write in `anchor` that one of `reads` depends on.
static Dependence findFlow(Aliasing &aliasing, Operation *anchor,
                           ArrayRef<Access> reads) {
  Block *scope = anchor->getBlock();
  for (const Access &write : collectAccesses(anchor, scope))
    for (const Access &read : reads)
      if (Dependence flow = findOrderedDependence(aliasing, write, read, scope))
        return flow;
  return std::nullopt;
}

/// 1. The block reads such a buffer, and is inside `at`.
/// 2. Nothing writes an element between its copy and the block's read of it.
Outcome<BlockOp> tir::cacheRead(RewriterBase &rewriter, BlockOp block,
                                uint64_t index, Scope scope, ForOp at) {
  Outcome<Value> buffer = selectBuffer(block, index, /*isWrite=*/false);
  if (buffer.isRefused())
    return buffer.getRefusal();
  Outcome<SmallVector<Operation *>> anchors = getAnchors(block, *buffer, at);
  if (anchors.isRefused())
    return anchors.getRefusal();

  Edit edit(rewriter, block);
  Dependence flow;
  for (Operation *anchor : *anchors) {
    Accesses reads = collectAccesses(block, anchor->getBlock());
    llvm::erase_if(reads, [&](const Access &access) {
      return access.isWrite || !access.isElement || access.buffer != *buffer;
    });
    flow = findFlow(edit.aliasing, anchor, reads);
    if (flow)
      continue;
    CacheStage stage(edit, *buffer, scope, anchor, anchor);
    BlockOp copy = stage.copyIn(reads, "");
    stage.redirect(reads);
    if (Outcome<> done = edit.commit(); done.isRefused())
      return done.getRefusal();
    return copy;
  }
  return refuse(block) << "would read a stale copy of "
                       << getBufferName(*buffer) << flow.value();
}

/// An op around `op`, or around a call that leads to it, whose threads the
/// dependence analysis knows nothing of; or null.
static Operation *findForeignThreads(Operation *op,
                                     DenseSet<Operation *> &seen) {
  for (; !isa<FunctionOpInterface>(op); op = op->getParentOp()) {
    Operation *parent = op->getParentOp();
    if (!isa<FunctionOpInterface, ForOp, BlockOp, InitOp, IfOp, scf::IfOp,
             scf::ForOp, scf::WhileOp, scf::ExecuteRegionOp, scf::IndexSwitchOp,
             affine::AffineForOp, affine::AffineIfOp>(parent))
      return parent;
  }
  if (!op->getParentOp() || !seen.insert(op).second)
    return nullptr;
  if (auto uses = SymbolTable::getSymbolUses(op, op->getParentOp()))
    for (const SymbolTable::SymbolUse &use : *uses)
      if (Operation *found = isa<CallOpInterface>(use.getUser())
                                 ? findForeignThreads(use.getUser(), seen)
                                 : use.getUser())
        return found;
  return nullptr;
}

/// 1. The block writes such a buffer, and is inside `at`.
/// 2. While the cache stands in, the buffer is used by plain loads and stores
///    alone. All of these, of any block, then use the cache.
/// 3. If the writes leave gaps in their tile, no other thread may fill them.
Outcome<BlockOp> tir::cacheWrite(RewriterBase &rewriter, BlockOp block,
                                 uint64_t index, Scope scope, ForOp at) {
  Outcome<Value> buffer = selectBuffer(block, index, /*isWrite=*/true);
  if (buffer.isRefused())
    return buffer.getRefusal();
  Outcome<SmallVector<Operation *>> anchors = getAnchors(block, *buffer, at);
  if (anchors.isRefused())
    return anchors.getRefusal();
  if (!hasDistinctElements(*buffer))
    return refuse(block) << "cannot cache " << getBufferName(*buffer)
                         << ", whose elements may overlap";

  // Under `at`, take in the other writers too, such as a decomposed init.
  Operation *first = anchors->front(), *last = first;
  Block *body = first->getBlock();
  for (const Access &access : at ? collectAccesses(at) : Accesses()) {
    if (!access.isWrite || access.buffer != *buffer)
      continue;
    Operation *op = body->findAncestorOpInBlock(*access.op);
    first = op->isBeforeInBlock(first) ? op : first;
    last = last->isBeforeInBlock(op) ? op : last;
  }

  Edit edit(rewriter, block);
  Accesses accesses, writes;
  for (const Access &access : collectAccesses(first, last, body)) {
    if (!edit.aliasing.mayAlias(access.buffer, *buffer))
      continue;
    if (access.buffer != *buffer || !access.isElement)
      return refuse(block) << "cannot cache " << getBufferName(*buffer)
                           << ", which may be used by another way meanwhile"
                           << Note{access.op->getLoc(),
                                   describe(access.op) + " may touch it"};
    accesses.push_back(access);
    if (access.isWrite)
      writes.push_back(access);
  }

  CacheStage stage(edit, *buffer, scope, first, last);
  BlockOp writeBack = stage.copyOut(writes, last->getNextNode());
  if (const std::optional<Refusal> &spoiler = edit.getSpoiler())
    return *spoiler;
  bool readsOldValues = llvm::any_of(accesses, [&](const Access &access) {
    return !access.isWrite && !isWrittenEarlier(access, writes, body);
  });
  if (!stage.isExact(writeBack, writes)) {
    DenseSet<Operation *> seen;
    if (Operation *threads = findForeignThreads(first, seen))
      return refuse(block) << "writes only a part of a tile of "
                           << getBufferName(*buffer)
                           << ", and a cache would write all of it back"
                           << Note{threads->getLoc(),
                                   "under " + describe(threads) +
                                       ", another thread may write the rest"};
    // It writes back more than was written, so all of that must be there.
    Accesses needed = accesses;
    needed.push_back({Footprint::ofIterators(writeBack, body), *buffer});
    stage.copyIn(needed, "_fill");
  } else if (readsOldValues) {
    stage.copyIn(accesses, "_fill");
  }
  stage.redirect(accesses);
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return writeBack;
}
