//===- Blockize.cpp - blockize and tensorize ------------------------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "Dialect/Tir/Analysis/Solver.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
/// An iterator as `tile * stride + within`.
struct Division {
  Iterator tile, within;
  IndexExpr stride;
};
} // namespace

/// Divides `iterator` at `loop`, if its tiles have a constant size.
static std::optional<Division> divide(const Iterator &iterator, ForOp loop) {
  auto isInner = [&](Value value) {
    return isDefinedIn(value, loop.getBody());
  };
  IndexExpr binding = resolve(iterator.binding, loop->getBlock());
  IndexExpr within = binding.selectTerms(
      [&](const Term &term) { return IndexExpr(term.atom).anyValue(isInner); });
  IndexExpr tile = binding - within;
  if (iterator.extent.anyValue(isInner) || !isNonNegative(within) ||
      within.anyValue([&](Value value) { return !isInner(value); }))
    return std::nullopt;
  Division division = {iterator, iterator, 1};
  division.tile.name += "_o";
  division.within.name += "_i";
  division.within.binding = within;
  division.tile.binding = tile;
  std::optional<int64_t> most = getInterval(within).max;
  if (tile == 0 || !most) {
    division.tile.extent = tile == 0 ? 1 : iterator.extent;
    return division;
  }
  int64_t size = *most + 1;
  division.within.extent = size;
  if (tile.getTermGcd() % size == 0 && tile.getOffset() % size == 0) {
    division.stride = size;
    division.tile.binding = tile.floorDiv(size);
    division.tile.extent = iterator.extent.ceilDiv(size);
  }
  return division;
}

/// Makes the iterators of `block` count within a tile of `outer`. `divisions`
/// has an entry for each, and `tiles` says which iterator of `outer` it uses.
static void localize(Edit &edit, BlockOp block, ArrayRef<Division> divisions,
                     ArrayRef<IndexExpr> tiles) {
  SmallVector<Iterator> iterators;
  for (const Division &division : divisions)
    if (division.within.binding != 0)
      iterators.push_back({division.within.name, division.within.isReduce,
                           edit.makeStorable(division.within.extent, block),
                           edit.makeStorable(division.within.binding, block)});
  auto fresh = edit.create<BlockOp>(block, block.getLoc(), block.getBlockName(),
                                    iterators, block.getPredicate());
  SmallVector<IndexExpr> own = getVariables(fresh), values;
  const IndexExpr *next = own.begin();
  for (auto [division, tile] : llvm::zip_equal(divisions, tiles))
    values.push_back(tile * division.stride +
                     (division.within.binding == 0 ? 0 : *next++));
  edit.moveBody(block.getBody(), fresh.getBody()->getTerminator());
  edit.substitute(SmallVector<Value>(block.getBody()->getArguments()), values);
  edit.become(block, fresh);
}

/// Makes the init of `inner`, for the whole tile, that of `outer`; unless that
/// would change the result.
static void liftInit(Edit &edit, BlockOp inner, ForOp loop, BlockOp outer) {
  if (!inner.getInit())
    return;
  SmallVector<Condition> facts =
      Domain::of(inner.getInit().getBody()->getTerminator()).getFacts();
  for (const Iterator &iterator : outer.getIterators())
    if (iterator.isReduce &&
        !implies(facts, Condition::equal(resolve(iterator.binding), 0)))
      return;
  Outcome<BlockOp> start = hoistInit(edit, inner, loop);
  if (start.isRefused() || edit.getSpoiler())
    return;
  auto init = edit.create<InitOp>(loop, start->getLoc());
  OpBuilder builder(init);
  InitOp::ensureTerminator(init.getRegion(), builder, init.getLoc());
  edit.move(outer.getBody()->findAncestorOpInBlock(**start),
            init.getBody()->getTerminator());
  restrictBlock(edit, *start, {});
}

/// Puts the siblings from `first` to `last` in a block whose iterators are the
/// loops that they use. Values that they define stay outside it.
static BlockOp wrap(Edit &edit, Operation *first, Operation *last,
                    StringRef name) {
  SmallVector<Operation *> ops;
  for (Operation &op :
       llvm::make_range(first->getIterator(), std::next(last->getIterator())))
    ops.push_back(&op);
  auto isInside = [&](Operation *user) {
    return llvm::is_contained(ops,
                              first->getBlock()->findAncestorOpInBlock(*user));
  };
  for (Operation *op : ops)
    if (!llvm::all_of(op->getUsers(), isInside))
      edit.makeAvailable(op->getResult(0), first);
  llvm::erase_if(ops,
                 [&](Operation *op) { return op->isBeforeInBlock(first); });

  SmallVector<Iterator> iterators;
  for (ForOp outer : llvm::map_to_vector(Domain::of(first).loops,
                                         std::mem_fn(&Domain::Loop::op)))
    if (llvm::any_of(outer.getInductionVar().getUsers(), isInside))
      iterators.push_back({"v" + outer.getLoopName().str(), false,
                           outer.getExtent(),
                           IndexExpr(outer.getInductionVar())});
  auto block = edit.create<BlockOp>(first, first->getLoc(), name, iterators);
  for (Operation *op : ops)
    edit.move(op, block.getBody()->getTerminator());
  for (auto [iterator, variable] :
       llvm::zip_equal(iterators, block.getBody()->getArguments())) {
    Value from = iterator.binding.asVariable(), to = variable;
    for (Operation *user : llvm::to_vector(from.getUsers()))
      if (block->isProperAncestor(user))
        edit.modify(user, [&] { user->replaceUsesOfWith(from, to); });
  }
  return block;
}

static Outcome<BlockOp> blockizeBlocks(RewriterBase &rewriter,
                                       ArrayRef<Operation *> blocks) {
  Operation *front = blocks.front();
  Block *scope = front->getBlock();
  std::string name = "outer";
  for (Operation *op : blocks) {
    if (!isa<BlockOp>(op) ||
        op->getParentOfType<BlockOp>() != front->getParentOfType<BlockOp>() ||
        op->getParentOfType<FunctionOpInterface>() !=
            front->getParentOfType<FunctionOpInterface>())
      return refuse(op) << "cannot be blockized: give one loop, or blocks that "
                           "have one parent";
    scope = findCommonBlock(&scope->back(), op);
    name += ("_" + cast<BlockOp>(op).getBlockName()).str();
  }
  SmallVector<Operation *> nests = llvm::map_to_vector(
      blocks, [&](Operation *op) { return scope->findAncestorOpInBlock(*op); });
  llvm::sort(nests, standsBefore);
  for (InitOp init : scope->getOps<InitOp>())
    if (!init->isBeforeInBlock(nests.front()) &&
        !nests.back()->isBeforeInBlock(init))
      return refuse(init->getParentOp())
             << "would lose its init to the new block";
  Edit edit(rewriter, front);
  BlockOp outer =
      wrap(edit, nests.front(), nests.back(), getFreshBlockName(front, name));
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return outer;
}

Outcome<BlockOp> tir::blockize(RewriterBase &rewriter,
                               ArrayRef<Operation *> targets) {
  if (targets.empty())
    return Refusal(rewriter.getUnknownLoc()) << "there is nothing to blockize";
  auto loop = dyn_cast<ForOp>(targets.front());
  if (!loop || targets.size() > 1)
    return blockizeBlocks(rewriter, targets);
  Blocks blocks = getChildBlocks(loop);
  std::string name = getFreshBlockName(
      loop,
      (blocks.empty() ? loop.getLoopName() : blocks[0].getBlockName()) + "_o");
  SmallVector<Division, 0> divisions;
  bool isDivided =
      blocks.size() == 1 && llvm::is_contained(getOwnLoops(blocks[0]), loop);
  for (const Iterator &iterator :
       isDivided ? blocks[0].getIterators() : SmallVector<Iterator>()) {
    std::optional<Division> division = divide(iterator, loop);
    // If the init stays, it must still see the whole of each reduce iterator.
    if (division && iterator.isReduce && blocks[0].getInit() &&
        division->tile.binding != 0)
      division = Division{{iterator.name + "_o", true, division->tile.extent,
                           division->tile.binding},
                          iterator,
                          0};
    isDivided &= division.has_value();
    if (division)
      divisions.push_back(*division);
  }

  // The predicate of the block may be all that keeps a tile within the extent.
  SmallVector<Condition> facts = Domain::of(loop).getFacts();
  for (Division &division : divisions) {
    Iterator &tile = division.tile;
    IndexExpr binding = resolve(tile.binding);
    if (!implies(facts, Condition::less(binding, resolve(tile.extent))))
      tile.extent = getExtreme(binding, /*greatest=*/true,
                               [](Value value) {
                                 return ForOp::getOwner(value) != nullptr;
                               }) +
                    1;
    isDivided &= tile.extent.isValid() && implies(facts, {binding});
  }

  Edit edit(rewriter, loop);
  BlockOp outer;
  if (!isDivided) {
    outer = wrap(edit, loop, loop, name);
  } else {
    SmallVector<Iterator> iterators;
    for (const Division &division : divisions)
      iterators.push_back({division.tile.name, division.tile.isReduce,
                           edit.makeStorable(division.tile.extent, loop),
                           edit.makeStorable(division.tile.binding, loop)});
    outer = edit.create<BlockOp>(loop, loop.getLoc(), name, iterators);
    edit.move(loop, outer.getBody()->getTerminator());
    SmallVector<IndexExpr> tiles = getVariables(outer);
    for (auto [division, tile] : llvm::zip_equal(divisions, tiles))
      if (division.stride == 0) {
        Division exact = *divide(division.within, loop);
        division.within.binding = tile * exact.stride + exact.within.binding;
      }
    localize(edit, blocks[0], divisions, tiles);
    if (!edit.getSpoiler())
      liftInit(edit, blocks[0], loop, outer);
  }
  if (Outcome<> done = edit.commit(); done.isRefused())
    return done.getRefusal();
  return outer;
}

/// 1. The loop, or the one loop in the block, does what the description does,
/// on
///    a tile of each buffer.
/// 2. The implementation takes the same buffers, as such tiles.
Outcome<> tir::tensorize(RewriterBase &rewriter, Operation *op,
                         StringRef source) {
  auto loop = dyn_cast<ForOp>(op);
  if (auto block = dyn_cast<BlockOp>(op);
      block && llvm::hasSingleElement(block.getBody()->getOps<ForOp>()))
    loop = *block.getBody()->getOps<ForOp>().begin();
  if (!loop)
    return refuse(op) << "must hold one nest of loops to be tensorized";
  Outcome<Intrinsic> intrinsic = Intrinsic::parse(source, op->getLoc());
  if (intrinsic.isRefused())
    return intrinsic.getRefusal();
  if (auto tiles = intrinsic->match(loop); tiles.isRefused())
    return tiles.getRefusal();
  return annotate(rewriter, loop, Intrinsic::kKey,
                  rewriter.getStringAttr(source));
}
