//===- Inits.cpp - Making a fill the init of its reduction ----------------===//

#include "Stages.h"

#include "Dialect/Tir/Analysis/IndexValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;

/// The last op beside `op`, and shortly before it, that may touch `buffer`.
static Operation *findPreviousUse(Aliasing &aliasing, Operation *op,
                                  Value buffer) {
  constexpr unsigned kMaxDistance = 64;
  for (unsigned distance = 0; distance < kMaxDistance; ++distance) {
    op = op->getPrevNode();
    if (!op || op == buffer.getDefiningOp())
      break;
    for (const Access &access : collectAccesses(op))
      if (aliasing.mayAlias(access.buffer, buffer))
        return op;
  }
  return nullptr;
}

/// Whether `access` touches another element at each spatial point of `stage`,
/// whatever the reduce iterators are.
static bool isOnePerPoint(const Stage &stage, const Access &access) {
  return stage.isDirect(access) && hasDistinctElements(access.buffer) &&
         access.op->getParentOp() == stage.block &&
         stage.getAxesOf(access) == stage.getAxes(/*isReduce=*/false);
}

/// Whether `stage` runs at all, given that its axes have positive extents.
static bool hasNoEmptyLoop(const Stage &stage) {
  return llvm::all_of(Domain::of(stage.block).loops,
                      [&](const Domain::Loop &loop) {
                        return loop.extent == 1 ||
                               llvm::any_of(stage.axes, [&](const auto &axis) {
                                 return axis.extent == loop.extent;
                               });
                      });
}

static bool starts(Aliasing &aliasing, const Stage &map, const Stage &reduction,
                   const Access &update) {
  const Access &write = map.writes.front();
  if (map.isReduction() || map.writes.size() != 1 ||
      write.buffer != update.buffer || !isOnePerPoint(map, write) ||
      !isOnePerPoint(reduction, update) || !hasNoEmptyLoop(map) ||
      !hasNoEmptyLoop(reduction))
    return false;
  for (auto [own, other] : llvm::zip_equal(write.indices, update.indices)) {
    auto getExtent = [](const Stage &stage, const IndexExpr &index) {
      return index == 0 ? 1 : stage.findAxis(index.asVariable())->extent;
    };
    if (getExtent(map, own) != getExtent(reduction, other))
      return false;
  }
  for (const Access &access : collectAccesses(reduction.block)) {
    auto overlaps = [&](const Access &other) {
      return aliasing.mayAlias(access.buffer, other.buffer);
    };
    bool isStarted = isa<InitOp>(access.op->getParentOp());
    if ((access.isWrite && llvm::any_of(map.reads, overlaps)) ||
        (overlaps(update) &&
         (isStarted || access.buffer != update.buffer ||
          getSubscripts(access.op) != getSubscripts(update.op))))
      return false;
  }
  return canDelay(aliasing, map, reduction.nest);
}

SmallVector<Stage, 0> tir::findStarts(Aliasing &aliasing,
                                      const Stage &reduction) {
  SmallVector<Stage, 0> found;
  if (!reduction.isReduction() || BlockOp(reduction.block).getInit())
    return found;
  for (const Access &update : reduction.writes) {
    Operation *previous =
        findPreviousUse(aliasing, reduction.nest, update.buffer);
    std::optional<Stage> map =
        previous ? Stage::ofNest(previous) : std::nullopt;
    if (map && starts(aliasing, *map, reduction, update) &&
        llvm::none_of(
            found, [&](const Stage &other) { return other.nest == previous; }))
      found.push_back(*map);
  }
  return found;
}

static void fold(IRRewriter &rewriter, const Stage &reduction,
                 ArrayRef<Stage> maps) {
  BlockOp block = reduction.block;
  rewriter.setInsertionPointToStart(block.getBody());
  auto init = InitOp::create(rewriter, maps.front().nest->getLoc());
  rewriter.setInsertionPointToStart(init.getBody());
  Value zero = arith::ConstantIndexOp::create(rewriter, init.getLoc(), 0);
  for (const Stage &map : maps) {
    const Access &write = map.writes.front();
    const Access &update =
        *llvm::find_if(reduction.writes, [&](const Access &access) {
          return access.buffer == write.buffer;
        });
    Block *body = BlockOp(map.block).getBody();
    IRMapping mapping;
    for (Value iterator : body->getArguments())
      mapping.map(iterator, zero);
    for (auto [own, other] : llvm::zip_equal(write.indices, update.indices))
      if (own != 0 && other != 0)
        mapping.map(own.asVariable(), other.asVariable());
    for (Operation &op : body->without_terminator())
      rewriter.clone(op, mapping);
    cast<StoreOp>(mapping.lookup(write.op)).setExprs(getSubscripts(update.op));
    rewriter.eraseOp(map.nest);
  }
  if (zero.use_empty())
    rewriter.eraseOp(zero.getDefiningOp());
}

void tir::foldInits(Block *body, bool mayBeEmpty,
                    OpBuilder::Listener *listener) {
  IRRewriter rewriter(body->getParentOp()->getContext(), listener);
  Aliasing aliasing;
  for (Operation &op : *body) {
    std::optional<Stage> stage = Stage::ofNest(&op);
    if (!stage || llvm::any_of(stage->axes, [&](const Stage::Axis &axis) {
          return axis.isReduce &&
                 axis.extent.asConstant().value_or(!mayBeEmpty) < 1;
        }))
      continue;
    if (SmallVector<Stage, 0> maps = findStarts(aliasing, *stage);
        !maps.empty())
      fold(rewriter, *stage, maps);
  }
}
