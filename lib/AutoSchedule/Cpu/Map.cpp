//===- Map.cpp - The rule for elementwise maps and transposes -------------===//

#include "Rule.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Operands.h"
#include "Dialect/Tir/Analysis/Panels.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

using namespace mlir;
using namespace mlir::tir;

/// Whether the elements of `access` follow each other as `inner` runs through
/// its whole loop and `outer` then takes a step.
static bool runsOn(const View &map, const Access &access, Value outer,
                   Value inner) {
  SmallVector<IndexExpr> shape = getShape(access.buffer);
  const IndexExpr *place = llvm::find(access.indices, IndexExpr(inner));
  if (place == access.indices.end() || !map.getExtent(inner) ||
      !cast<MemRefType>(access.buffer.getType()).getLayout().isIdentity())
    return false;
  size_t dim = place - access.indices.begin();
  if (shape[dim] != *map.getExtent(inner))
    return false;
  while (dim > 0 && shape[dim - 1] == 1)
    --dim;
  return dim > 0 && access.indices[dim - 1] == IndexExpr(outer);
}

/// `last`, after the axes that `canJoin` lets it run on into, while together
/// they are short and fill no whole number of vectors.
static SmallVector<Value> extendRun(const View &map, Value last, int64_t lanes,
                                    function_ref<bool(Value, Value)> canJoin) {
  constexpr int64_t kLongRunVectors = 16;
  SmallVector<Value> run = {last};
  SmallVector<Value> open = map.getOpenAxes(/*isReduce=*/false);
  for (std::optional<int64_t> length = map.getExtent(last);
       length && *length % lanes != 0 && *length < kLongRunVectors * lanes;) {
    const Value *next = llvm::find_if(open, [&](Value axis) {
      return !llvm::is_contained(run, axis) && map.getExtent(axis) &&
             canJoin(axis, run.front());
    });
    if (next == open.end())
      break;
    run.insert(run.begin(), *next);
    *length *= *map.getExtent(*next);
  }
  return run;
}

static Loops getOtherLoops(const View &map, ArrayRef<Value> axes) {
  SmallVector<Value> others = map.getOpenAxes(/*isReduce=*/false);
  llvm::erase_if(others,
                 [&](Value axis) { return llvm::is_contained(axes, axis); });
  return getLoopsOf(map, others);
}

/// The width of the panels that `write` packs, or 0.
static int64_t getPanelWidth(const Access &write) {
  const Atom *last =
      write.indices.empty() ? nullptr : write.indices.back().asAtom();
  return last && last->getKind() == Atom::Kind::Mod
             ? last->getRhs().asConstant().value_or(0)
             : 0;
}

/// Square tiles, whose rows run along `lane` in the output and along `across`
/// in `read`. Lowering transposes such a tile in registers.
static Loops transpose(Rule &rule, const View &map, const Access &read,
                       Value lane, Value across) {
  // A larger tile fits no register file, and takes LLVM seconds.
  constexpr int64_t kMaxSide = 16;
  int64_t lanes = std::min(rule.getLanes(map), kMaxSide);
  SmallVector<Value> run =
      extendRun(map, across, lanes, [&](Value outer, Value inner) {
        return outer != lane && runsOn(map, read, outer, inner);
      });
  Loops sources = getLoopsOf(map, run), order = sources;
  ForOp target = map.getLoop(lane);
  run.push_back(lane);
  Loops outer = getOtherLoops(map, run);
  if (sources.size() > 1) {
    order.push_back(target);
    rule.arrange(map.block, map.anchor, order);
  }

  // Whole cache lines are written, while a few rows are read from end to end.
  int64_t width = getPanelWidth(map.writes.front());
  bool isPanel = width > 0 && width % lanes == 0;
  bool isShort = !isPanel && map.anchor;
  Number side = lanes;
  int64_t squares = std::clamp<int64_t>(
      llvm::divideCeilSigned(rule.estimate(map, lane), lanes), 1,
      rule.defaults.rowVectors);
  Loops columns =
      isShort ? rule.split(target, side)
              : rule.split(target, {isPanel ? Number(width / lanes)
                                            : rule.drawNear("squares", squares),
                                    side});
  Loops rows = rule.split(rule.fuse(sources), side);
  if (!isShort)
    outer.push_back(columns[0]);
  order = outer;
  order.append({rows[0], columns.rbegin()[1], rows[1], columns.back()});
  rule.arrange(map.block, map.anchor, order);
  if (rule.vectorize(columns.back()))
    rule.unroll(rows[1]);
  return outer;
}

/// A pack that fills one narrow strip after another would fetch a few bytes of
/// each row. This has the loops `outer` take a few rows through all strips.
static void readRowsTogether(Rule &rule, const View &map, Value lane,
                             Loops &outer) {
  constexpr int64_t kRows = 8;
  std::optional<int64_t> width = map.getExtent(lane);
  if (!width || *width > kMaxStoredTile || outer.size() < 2 ||
      getConstantExtent(outer.back()).value_or(kMaxStoredTile + 1) <=
          kMaxStoredTile)
    return;
  auto stepsOverStrips = [&](const View::Open &strip) {
    IndexExpr column = IndexExpr(strip.axis) * *width + IndexExpr(lane);
    return strip.loop == outer.rbegin()[1] &&
           llvm::any_of(map.reads, [&](const Access &read) {
             return !read.indices.empty() && read.indices.back() == column;
           });
  };
  if (llvm::none_of(map.open, stepsOverStrips))
    return;
  Loops rows = rule.split(outer.back(), Number(kRows));
  outer.back() = rows[1];
  outer.insert(outer.end() - 2, rows[0]);
}

/// Whether a step along `axis` moves `read` by at most `limit` elements.
static bool stepsWithin(const View &map, const Access &read, Value axis,
                        int64_t limit) {
  IndexExpr flat = 0;
  for (auto [index, size] : llvm::zip(read.indices, getShape(read.buffer)))
    flat = flat * size + index;
  std::optional<int64_t> step =
      (flat.substitute(axis, IndexExpr(axis) + 1) - flat).asConstant();
  return step && *step >= -limit && *step <= limit &&
         cast<MemRefType>(read.buffer.getType()).getLayout().isIdentity() &&
         !flat.anyValue([&](Value value) {
           Operation *op = value.getDefiningOp();
           return op && map.block->isAncestor(op);
         });
}

/// The axis before `lane`, if rows along that are a fraction of a vector, as
/// the channels of a pixel are, and what the next rows read is close by.
static Value findAxisOfShortRows(const View &map, Value lane, int64_t lanes) {
  std::optional<int64_t> width = map.getExtent(lane);
  if (!width || *width > lanes / 2 || map.hasBranch || map.anchor)
    return nullptr;
  for (Value outer : map.getOpenAxes(/*isReduce=*/false)) {
    auto isRun = [&](const Access &write) {
      return runsOn(map, write, outer, lane);
    };
    auto isClose = [&](const Access &read) {
      return stepsWithin(map, read, outer, *width) &&
             stepsWithin(map, read, lane, 1);
    };
    if (map.getExtent(outer).value_or(lanes) >= lanes &&
        llvm::all_of(map.writes, isRun) && llvm::all_of(map.reads, isClose))
      return outer;
  }
  return nullptr;
}

/// Vectors take `lanes` rows at once. Lowering shuffles what they read.
static Loops joinShortRows(Rule &rule, const View &map, Value row, Value lane,
                           int64_t lanes) {
  Loops outer = getOtherLoops(map, {row, lane});
  ForOp column = map.getLoop(lane);
  Loops rows = rule.split(map.getLoop(row), Number(lanes));
  outer.push_back(rows[0]);
  Loops order = outer;
  order.append({rows[1], column});
  rule.arrange(map.block, map.anchor, order);
  rule.vectorize(rule.fuse({rows[1], column}));
  return outer;
}

/// Copies the short rows that `map` reads over and over, if they are several,
/// as a batch norm's are. A caller's arrays need not be aligned, and so many
/// loads across cache lines would take longer than the rest.
static void alignRepeatedRows(Rule &rule, const View &map) {
  constexpr int64_t kLeastRows = 3, kLeastRepeats = 256, kLongestRow = 1024;
  Value lane = map.getInnermostAxis(map.writes.front());
  int64_t width = map.getLoop(lane) ? map.getExtent(lane).value_or(0) : 0;
  if (map.hasBranch || width < rule.getLanes(map) || width > kLongestRow ||
      map.countPoints(map.getAxes(/*isReduce=*/false)) < kLeastRepeats * width)
    return;
  SetVector<Value> rows;
  for (const Access &read : map.reads)
    if (isa<BlockArgument>(read.buffer) && read.indices.size() == 1 &&
        read.indices.front() == IndexExpr(lane) &&
        !getArgumentAttr(read.buffer, kConstantAttr))
      rows.insert(read.buffer);
  if (rows.size() >= kLeastRows)
    for (Value row : rows)
      if (BlockOp copy = rule.cacheRead(map.block, row, nullptr))
        scheduleMap(rule, copy, nullptr);
}

Loops tir::scheduleMap(Rule &rule, BlockOp block, ForOp anchor) {
  if (!anchor)
    alignRepeatedRows(rule, rule.view(block, nullptr));
  View map = rule.view(block, anchor);
  Value lane = map.getInnermostAxis(map.writes.front());
  if (!map.getLoop(lane))
    return getOtherLoops(map, {});
  int64_t lanes = rule.getLanes(map);
  // The loads and stores of so odd a vector would wait for each other.
  constexpr int64_t kOddPoints = 3;
  if (!anchor &&
      map.countPoints(map.getAxes(/*isReduce=*/false)) == kOddPoints) {
    rule.unroll(map.getLoop(lane));
    return {};
  }
  // Lowering takes the branch of a padding out of whole tiles.
  bool hasWholeTiles = !map.hasBranch || map.reads.size() == 1;
  for (const Access &read : map.reads)
    if (Value across = map.getInnermostAxis(read);
        across != lane && uses(read, lane) && map.getLoop(across) &&
        hasWholeTiles && rule.estimate(map, lane) > 2)
      return transpose(rule, map, read, lane, across);

  SmallVector<Value> run =
      extendRun(map, lane, lanes, [&](Value outer, Value inner) {
        return !map.hasBranch &&
               llvm::all_of(llvm::concat<const Access>(map.reads, map.writes),
                            [&](const Access &access) {
                              return runsOn(map, access, outer, inner) ||
                                     !(uses(access, outer) ||
                                       uses(access, inner));
                            });
      });
  if (Value row =
          run.size() == 1 ? findAxisOfShortRows(map, lane, lanes) : nullptr)
    return joinShortRows(rule, map, row, lane, lanes);
  Loops outer = getOtherLoops(map, run), inner = getLoopsOf(map, run);
  readRowsTogether(rule, map, lane, outer);
  rule.arrange(block, anchor,
               llvm::to_vector(llvm::concat<ForOp>(outer, inner)));
  ForOp along = rule.fuse(inner);

  // Long arithmetic has enough to do with fewer vectors, and compiles sooner.
  constexpr unsigned kShortCost = 48;
  int64_t panel = getPanelWidth(map.writes.front());
  std::optional<int64_t> length = resolve(along.getExtent()).asConstant();
  int64_t vectors = map.hasBranch || !length ? 1
                    : map.cost <= kShortCost ? rule.defaults.rowVectors
                                             : rule.defaults.rowVectors / 2;
  Number width =
      panel ? Number(panel) : rule.drawNear("map_width", vectors, lanes);
  if (length && *length <= width.getValue() && !panel) {
    rule.vectorize(along);
  } else if (anchor ||
             (length ? *length <= rule.defaults.chunk : !outer.empty())) {
    Loops parts = rule.split(along, width);
    // From panels to panels, each is copied from end to end.
    if (panel && readsPanels(map.reads, lane)) {
      outer.insert(outer.begin(), parts[0]);
      Loops order = outer;
      order.push_back(parts[1]);
      rule.arrange(block, anchor, order);
    }
    rule.vectorize(parts[1]);
    if (outer.empty())
      outer.push_back(parts[0]);
  } else {
    Loops parts = rule.split(
        along,
        {rule.drawNear("chunk", llvm::divideCeilSigned(rule.defaults.chunk / 4,
                                                       width.getValue())),
         width});
    rule.vectorize(parts[2]);
    outer.push_back(parts[0]);
  }
  return outer;
}

void tir::keepInRegisters(Rule &rule, ArrayRef<BlockOp> blocks, ForOp tile) {
  for (BlockOp block : blocks) {
    View copy = rule.view(block, tile);
    llvm::erase_if(copy.loops,
                   [](ForOp loop) { return loop.getExtent() == 1; });
    for (ForOp loop : llvm::reverse(copy.loops))
      if (loop.getKind() == LoopKind::Serial)
        loop == copy.loops.back() ? rule.vectorize(loop) : rule.unroll(loop);
  }
}
