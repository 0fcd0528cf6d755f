//===- SortedScatter.cpp - Scatters on a GPU, without atomics -------------===//
//
// Updates that may go to one place must keep their order, so no loop over them
// can be bound to threads. A stable sort by place puts each such group
// together, and one thread then does a whole group. Places that get one key by
// chance only make a longer group.
//
//===----------------------------------------------------------------------===//

#include "GpuKernels.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/PlainNest.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Target/Gpu.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::emit;

namespace {
/// A block whose one store has a loaded subscript.
struct ScatterBlock {
  static std::optional<ScatterBlock> match(Operation *nest);

  BlockOp block;
  StoreOp store;
  /// A *window* iterator is a whole subscript, and no other depends on it. A
  /// point of the other iterators is an *update*.
  SmallVector<unsigned> windows, others;
  /// The subscripts that are no window, and all that they are computed from.
  SmallVector<unsigned> dims;
  SetVector<Value> sources;

private:
  SetVector<Value> findSources(ArrayRef<unsigned> subscripts);
};
} // namespace

SetVector<Value> ScatterBlock::findSources(ArrayRef<unsigned> subscripts) {
  SetVector<Value> found;
  for (unsigned dim : subscripts)
    store.getExprs()[dim].anyValue([&](Value value) {
      found.insert(value);
      return false;
    });
  for (size_t next = 0; next < found.size(); ++next)
    if (Operation *op = found[next].getDefiningOp();
        op && block->isAncestor(op))
      found.insert_range(op->getOperands());
  return found;
}

std::optional<ScatterBlock> ScatterBlock::match(Operation *nest) {
  ScatterBlock scatter;
  BlockOp block = scatter.block = matchPlainNest(nest).block;
  if (!block || block.getInit())
    return std::nullopt;
  block.walk([&](StoreOp store) { scatter.store = store; });
  if (!scatter.store)
    return std::nullopt;
  SmallVector<IndexExpr> subscripts = scatter.store.getExprs();
  scatter.dims = llvm::to_vector(llvm::seq<unsigned>(subscripts.size()));
  for (BlockArgument iterator : block.getBody()->getArguments()) {
    SmallVector<unsigned> rest =
        llvm::filter_to_vector(scatter.dims, [&](unsigned dim) {
          return subscripts[dim] != IndexExpr(iterator);
        });
    bool isWindow = rest.size() < scatter.dims.size() &&
                    !scatter.findSources(rest).contains(iterator);
    (isWindow ? scatter.windows : scatter.others)
        .push_back(iterator.getArgNumber());
    if (isWindow)
      scatter.dims = rest;
  }
  scatter.sources = scatter.findSources(scatter.dims);
  bool isLoaded = false;
  for (Value source : scatter.sources) {
    Operation *op = source.getDefiningOp();
    if (!op || !block->isAncestor(op))
      continue;
    auto load = dyn_cast<LoadOp>(op);
    if (op->getBlock() != block.getBody() || op->getNumRegions() != 0 ||
        (load && load.getBuffer() == scatter.store.getBuffer()))
      return std::nullopt;
    isLoaded |= load != nullptr;
  }
  return isLoaded ? std::optional(scatter) : std::nullopt;
}

/// How often the loop of an iterator runs.
static IndexExpr getLoopExtent(BlockOp block, unsigned iterator) {
  ForOp loop =
      ForOp::getOwner(block.getIterators()[iterator].binding.asVariable());
  return loop ? loop.getExtent() : IndexExpr(1);
}

bool emit::isSerialScatter(Operation *nest, Aliasing &aliasing) {
  constexpr int64_t kFewUpdates = 256;
  std::optional<ScatterBlock> scatter = ScatterBlock::match(nest);
  if (!scatter)
    return false;
  StoreOp store = scatter->store;
  bool isPlainStore = store->getParentOp() == scatter->block;
  for (const Access &access : collectAccesses(scatter->block)) {
    if (access.op == store ||
        (!access.isWrite &&
         !aliasing.mayAlias(access.buffer, store.getBuffer())))
      continue;
    if (access.isWrite || access.buffer != store.getBuffer() ||
        getSubscripts(access.op) != store.getExprs())
      return false;
    isPlainStore = false;
  }
  // The order of the iterators must be that of the loops.
  Operation *outer = nest->getParentOp();
  for (const Iterator &iterator : scatter->block.getIterators())
    if (ForOp loop = ForOp::getOwner(iterator.binding.asVariable());
        loop && std::exchange(outer, loop) != loop->getParentOp())
      return false;
  auto countPoints = [&](ArrayRef<unsigned> iterators) {
    IndexExpr count = 1;
    for (unsigned iterator : iterators)
      count = count * resolve(getLoopExtent(scatter->block, iterator));
    return count.asConstant();
  };
  if (std::optional<int64_t> updates = countPoints(scatter->others))
    return *updates > kFewUpdates;
  // An update of some rows of a cache is too small to pay for more launches.
  return !isPlainStore ||
         countPoints(scatter->windows).value_or(Gpu::kWarpSize) <
             Gpu::kWarpSize;
}

StringRef emit::emitSortedScatter(Emitter &b, Operation *nest) {
  ScatterBlock scatter = *ScatterBlock::match(nest);
  Block *body = scatter.block.getBody();
  SmallVector<Num> extents;
  for (unsigned iterator : llvm::seq(body->getNumArguments()))
    extents.push_back(max(
        b.wrap(b.createOrFold<IndexOp>(getLoopExtent(scatter.block, iterator))),
        0));
  auto countPoints = [&](ArrayRef<unsigned> iterators) {
    Num count = b.index(1);
    for (unsigned iterator : iterators)
      count = count * extents[iterator];
    return count;
  };
  auto bind = [&](IRMapping &mapping, ArrayRef<unsigned> iterators, Num point) {
    for (unsigned iterator : llvm::reverse(iterators)) {
      mapping.map(body->getArgument(iterator),
                  (point % extents[iterator]).value);
      point = point / extents[iterator];
    }
  };
  auto computeKey = [&](Num update) {
    IRMapping mapping;
    bind(mapping, scatter.others, update);
    for (Operation &op : *body)
      if (llvm::any_of(op.getResults(),
                       [&](Value x) { return scatter.sources.contains(x); }))
        b.clone(op, mapping);
    Num key = b.index(0);
    for (unsigned dim : scatter.dims)
      key =
          key * b.countElements(scatter.store.getBuffer(), dim, dim + 1) +
          b.wrap(IndexOp::create(
              b, scatter.store.getExprs()[dim].mapLeaves([&](const Atom &leaf) {
                return IndexExpr(mapping.lookupOrDefault(leaf.getValue()));
              })));
    return key.zeroExtend(b.getI32Type());
  };

  Num updates = countPoints(scatter.others),
      width = countPoints(scatter.windows);
  b.when((updates > 0) & (width > 0), [&] {
    if (Num fits = updates <= llvm::maxIntN(32);
        fits.asConstant().value_or(0) == 0)
      CheckOp::create(
          b, fits.value,
          "a scatter on a GPU has {} updates, and the limit is 2^31 - 1",
          updates.value);
    Scratch keys(b, b.getI32Type(), updates), order(b, b.getI32Type(), updates);
    launchEach(updates, [&](Num at) { keys.store(at, computeKey(at)); });
    emitLaunches(SortProblem(b, keys, order, updates));
    launchEach(updates * width, [&](Num number) {
      Num first = number / width;
      Num key = keys.load(order.load(first).toIndex()), no = first < 0;
      auto hasKey = [&](Num isInside, Num at) {
        return b.choose(
            isInside,
            [&] { return keys.load(order.load(at).toIndex()) == key; }, no);
      };
      b.when(!hasKey(first > 0, first - 1), [&] {
        b.repeat(
            {first},
            [&](const Nums &at) { return hasKey(at[0] < updates, at[0]); },
            [&](const Nums &at) {
              IRMapping mapping;
              bind(mapping, scatter.windows, number % width);
              bind(mapping, scatter.others, order.load(at[0]).toIndex());
              for (Operation &op : body->without_terminator())
                b.clone(op, mapping);
              return Nums{at[0] + 1};
            });
      });
    });
  });
  return "a scatter that is sorted by place";
}
