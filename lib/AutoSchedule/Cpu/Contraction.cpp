//===- Contraction.cpp - The rule for matmuls and convolutions ------------===//

// One spatial axis gives the lanes. The operands that it indexes are packed in
// panels, unless they are stored so, and each element of the others is
// broadcast. The loops come out as:
//
//   batches, bands of rows, blocks of panels      shared among threads
//     blocks of K                                 pack the panels here
//       groups of rows, tiles of rows             the epilogue follows here
//         panels                                  the tile is in registers
//           K, unrolled rows, vectorized lanes
//
// Where the operands are stored in tiles, the lanes run within one, and a
// second axis steps over such strips of columns. A panel is then one or more
// strips.

#include "Rule.h"
#include "Tiles.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Operands.h"
#include "Dialect/Tir/Analysis/Panels.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
/// What part each axis plays.
struct AxisRoles {
  Value lane, row;
  SmallVector<Value> batches, groups;
  Product product;
  RegisterTile tile;
  /// The axis over strips of columns, or null.
  Value strip = nullptr;
};
} // namespace

static bool isConstant(Value buffer) {
  return getArgumentAttr(buffer, kConstantAttr) != nullptr;
}

/// The axis that steps from one tile of `lane` to the next, or null.
static Value findStrip(const View &view, Value lane) {
  if (view.anchor || !hasTiledOperands(view) ||
      view.getExtent(lane).value_or(kMaxStoredTile + 1) > kMaxStoredTile)
    return nullptr;
  Value strip;
  for (const Access &read : view.reads) {
    SmallVector<Value> own = getOwnAxes(view, read);
    if (own.size() > 1 && own.back() == lane)
      strip = own.rbegin()[1];
  }
  bool goesWithLane =
      strip && llvm::all_of(view.reads, [&](const Access &read) {
        return uses(read, strip) == uses(read, lane);
      });
  return goesWithLane && view.getLoop(strip) ? strip : nullptr;
}

/// Whether `row` steps from one stored tile of an operand to the next.
static bool crossesTiles(const View &view, Value row) {
  return llvm::any_of(view.reads, [&](const Access &read) {
    SmallVector<Value> own = getOwnAxes(view, read);
    return llvm::is_contained(own, row) && own.back() != row;
  });
}

/// The lanes run along a band. Panels are packed for all bands at once, so a
/// band that began inside one would have to gather its vectors.
static void fitTileToBand(AxisRoles &roles, const Defaults &defaults) {
  constexpr double kGather = 3;
  const Product &product = roles.product;
  for (int64_t vectors = roles.tile.vectors; vectors > 0; --vectors)
    if (product.columns % (vectors * product.lanes) == 0) {
      roles.tile = chooseRegisterTile(product, defaults, vectors);
      return;
    }
  roles.tile.cycles *= kGather;
}

static std::optional<AxisRoles> assign(Rule &rule, const View &view, Value lane,
                                       Value row) {
  // Cycles for an element that is copied as it lies, or transposed; and for one
  // that comes from memory, as weights do that were packed in an earlier call.
  constexpr double kCopy = 0.2, kTranspose = 0.6, kFetch = 0.8;
  // One row from each of several stored tiles uses little of each cache line.
  constexpr double kAcrossTiles = 1.25;
  AxisRoles roles = {lane, row, {}, {}, {}, {}};
  Product &product = roles.product;
  product.lanes = rule.getLanes(view);
  auto isPacked = [&](const Access &read) { return uses(read, lane); };
  for (const Access &read : llvm::make_filter_range(view.reads, isPacked)) {
    int64_t stored = findPanelWidth(read.indices, lane);
    if (uses(read, row) || !(stored || findDimension(read, lane)))
      return std::nullopt;
    product.hasWidePanels |= stored > product.lanes;
    if (stored || isConstant(read.buffer))
      product.fetching += kFetch;
    else
      product.packing +=
          view.getInnermostAxis(read) == lane ? kCopy : kTranspose;
  }
  const Access &write = view.writes.front();
  if (llvm::none_of(view.reads, isPacked) || !findDimension(write, lane))
    return std::nullopt;
  product.storing =
      view.getInnermostAxis(write) == lane ? kCopy : 2 * kTranspose;

  roles.strip = findStrip(view, lane);
  product.strips = roles.strip ? rule.estimate(view, roles.strip) : 1;
  for (Value axis : view.getOpenAxes(/*isReduce=*/false)) {
    if (axis == lane || axis == row || axis == roles.strip)
      continue;
    bool isBatch = llvm::any_of(view.reads, [&](const Access &read) {
      return isPacked(read) && uses(read, axis);
    });
    (isBatch ? roles.batches : roles.groups).push_back(axis);
    (isBatch ? product.batches : product.groups) *= rule.estimate(view, axis);
  }
  for (Value axis : view.getOpenAxes(/*isReduce=*/true))
    product.k *= rule.estimate(view, axis);
  product.rows = rule.estimate(view, row);
  product.columns = rule.estimate(view, lane);
  product.isDynamic = !view.getExtent(lane);
  roles.tile = chooseRegisterTile(product, rule.defaults);
  if (view.anchor && !product.isDynamic &&
      view.findAxis(lane)->extent.asConstant().value_or(product.columns + 1) >
          product.columns)
    fitTileToBand(roles, rule.defaults);
  if (hasTiledOperands(view) && crossesTiles(view, row))
    roles.tile.cycles *= kAcrossTiles;
  return roles;
}

/// The axis along which a prologue reads panels, as one does that widens a
/// narrow weight; or null. With any other lanes it would have to transpose.
static Value findAxisOfPanels(const View &view, ArrayRef<BlockOp> prologues) {
  for (BlockOp prologue : prologues) {
    Stage map = Stage::of(prologue);
    const Access &write = map.writes.front();
    for (const Access &read : view.reads)
      if (read.buffer == write.buffer)
        for (auto [own, given] : llvm::zip_equal(write.indices, read.indices))
          if (readsPanels(map.reads, own.asVariable()) &&
              view.findAxis(given.asVariable()))
            return given.asVariable();
  }
  return nullptr;
}

static std::optional<AxisRoles> chooseRoles(Rule &rule, const View &view,
                                            ArrayRef<BlockOp> prologues) {
  // Axes whose elements lie further apart must win by this much.
  constexpr double kMargin = 0.9;
  // No tuning makes up for more than this.
  constexpr double kHopeless = 2;
  SmallVector<AxisRoles, 0> all;
  SmallVector<Value> spatial = view.getOpenAxes(/*isReduce=*/false);
  for (Value lane : llvm::reverse(spatial))
    for (Value row : llvm::reverse(spatial))
      if (std::optional<AxisRoles> roles = assign(rule, view, lane, row))
        all.push_back(*roles);
  if (all.empty())
    return std::nullopt;
  auto hasOtherLanes =
      [wanted = findAxisOfPanels(view, prologues)](const AxisRoles &roles) {
        return roles.lane != wanted;
      };
  if (!llvm::all_of(all, hasOtherLanes))
    llvm::erase_if(all, hasOtherLanes);
  auto positions = llvm::seq(static_cast<int64_t>(all.size()));
  int64_t best = 0;
  for (int64_t i : positions)
    best = all[i].tile.cycles < all[best].tile.cycles * kMargin ? i : best;
  SmallVector<int64_t> others;
  for (int64_t i : positions)
    if (all[i].tile.cycles < all[best].tile.cycles * kHopeless)
      others.push_back(i);
  return all[rule.choose("axes", best, others).value];
}

/// The layout in which dimension `dim` is the last. With a `width`, only that
/// much of it is, and the rest is the first.
static AffineMap moveLast(Value buffer, size_t dim, int64_t width = 0) {
  MLIRContext *context = buffer.getContext();
  auto rank =
      static_cast<unsigned>(cast<MemRefType>(buffer.getType()).getRank());
  AffineExpr moved = getAffineDimExpr(dim, context);
  SmallVector<AffineExpr> results;
  if (width)
    results.push_back(moved.floorDiv(width));
  for (unsigned other : llvm::seq(rank))
    if (other != dim)
      results.push_back(getAffineDimExpr(other, context));
  results.push_back(width ? moved % width : moved);
  return AffineMap::get(rank, 0, results, context);
}

/// The product of `roles`, with its strips side by side.
static Product joinStrips(const View &view, const AxisRoles &roles) {
  Product product = roles.product;
  product.columns *= std::exchange(product.strips, 1);
  product.isDynamic |= roles.strip && !view.getExtent(roles.strip);
  return product;
}

namespace {
class ContractionRule {
public:
  ContractionRule(Rule &rule, const ContractionSite &site, View view,
                  AxisRoles roles)
      : rule(rule), defaults(rule.defaults), site(site), view(std::move(view)),
        roles(std::move(roles)), product(joinStrips(this->view, this->roles)),
        hasThreads(!site.band && rule.isWorthThreads(this->view)),
        sumsInF32(
            getElementTypeOrSelf(this->view.writes.front().buffer).isF32()) {}

  void run() {
    tile();
    if (rule.hasFailed())
      return;
    BlockOp epilogue = placeEpilogue();
    accumulate();
    // If two reads share a buffer, a copy for the first serves both.
    for (const Access &read : view.reads)
      if (llvm::is_contained(getBuffers(site.block, /*isWrite=*/false),
                             read.buffer))
        uses(read, roles.lane) ? pack(read) : prepareBroadcast(read);
    for (BlockOp copy : {start, epilogue})
      if (copy)
        scheduleMap(rule, copy, epilogueLoop);
    for (BlockOp block : leftOver)
      scheduleAlone(rule, block);
    if (!hasThreads)
      return;
    // To fuse by a dynamic extent would double the time to compile.
    while (tasks.size() > 1 && !tasks.back().getExtent().asConstant() &&
           !tasks.front().getExtent().asConstant())
      tasks.pop_back();
    rule.parallelize(tasks);
  }

private:
  /// Cuts K into blocks if the panels for all of it are too large.
  /// Returns how many panels may then be packed at a time.
  int64_t blockK() {
    int64_t bytes = width * defaults.vectorBytes / product.lanes;
    int64_t room = defaults.packedBytes / bytes;
    Value first = view.getOpenAxes(/*isReduce=*/true).front();
    std::optional<int64_t> extent = view.getExtent(first);
    if (site.band)
      return room;
    if (!extent)
      return defaults.sharedPanels + 1;

    // Windows are fetched once and used often, so they need no more panels.
    bool hasWindows =
        !roles.strip && view.getOpenAxes(/*isReduce=*/true).size() > 1;
    int64_t wanted = hasWindows ? 1 : defaults.sharedPanels;
    int64_t most = room / (hasWindows ? 2 : 8);
    // Rows that have to be gathered should serve as many panels as can be.
    bool gathersRows = llvm::any_of(
        view.reads, [&](const Access &read) { return isScattered(read); });
    // With narrow panels, enough of one for a long loop fits in the L1 cache.
    int64_t near = defaults.nearBytes / bytes;
    if (hasWindows && !gathersRows && near >= defaults.minBlockK &&
        product.k > near && product.k / *extent <= near &&
        product.groups * product.rows * bytes <= defaults.waitingBytes) {
      splitK(*extent, near);
      return 1;
    }
    if (product.k * wanted <= room && !gathersRows)
      return room / splitK(*extent, product.k);
    if (gathersRows ||
        (!hasWindows && product.groups * product.rows > defaults.fewRows)) {
      most = room;
      room = defaults.widePackedBytes / bytes;
    }
    return room / splitK(*extent, most);
  }

  /// Cuts the outermost reduction loop, of `extent` steps, into blocks of K
  /// near `most`. Returns the K of a block.
  int64_t splitK(int64_t extent, int64_t most) {
    int64_t blocks =
        llvm::divideCeilSigned(product.k, std::max<int64_t>(most, 1));
    if (blocks < 1)
      return 1;
    // Blocks of one length need only one copy of the code.
    int64_t even = blocks;
    constexpr int64_t kMostTries = 4096;
    while (even < blocks + std::min(blocks, kMostTries) && extent % even != 0)
      ++even;
    int64_t inner = product.k / extent;
    // Tuning records hold the names of the knobs: "terms" is K.
    Knob length = rule.choose(
        "terms",
        llvm::divideCeilSigned(extent, extent % even == 0 ? even : blocks),
        getShares(extent, defaults.maxWindowK / inner));
    if (length.value >= extent)
      return product.k;
    Loops parts = rule.split(reduceLoops.front(), rule.draw(length));
    blocksOfK = parts[0];
    reduceLoops.front() = parts[1];
    return inner * length.value;
  }

  /// If the innermost K loop slid along the rows, LLVM would keep each element
  /// for the next step, in registers that the tile needs.
  void keepWindowOutside() {
    Value last = view.getOpenAxes(/*isReduce=*/true).back();
    for (const Access &read : view.reads)
      for (const IndexExpr &index : read.indices)
        if (reduceLoops.size() > 1 && index.uses(last) &&
            index.uses(roles.row)) {
          if (rule.decide("window_outside", true))
            std::swap(reduceLoops.rbegin()[0], reduceLoops.rbegin()[1]);
          return;
        }
  }

  /// Whether the elements of `read`, a broadcast, lie so far apart along K that
  /// they would push each other out of the cache.
  bool isScattered(const Access &read) const {
    return !uses(read, roles.lane) && view.isDirect(read) &&
           view.getInnermostAxis(read) == roles.row &&
           product.k > defaults.maxWindowK &&
           (!roles.strip || product.rows > kMaxStoredTile);
  }

  int64_t countVectorsOfStrip() const {
    return std::max<int64_t>(
        llvm::divideCeilSigned(roles.product.columns, product.lanes), 1);
  }

  /// Makes a panel of as many whole strips as a register tile spans, and
  /// returns their number.
  int64_t spanStrips() {
    int64_t count =
        std::max<int64_t>(width / product.lanes / countVectorsOfStrip(), 1);
    int64_t strip = std::max<int64_t>(roles.product.columns, 1);
    vectorWidth = std::min(width, strip);
    width = count * strip;
    return count;
  }

  /// The rows and the columns of the register tile.
  std::pair<Number, Number> drawTile() {
    constexpr int64_t kMostVectors = 7, kMostRows = 16;
    SmallVector<int64_t> widths, heights;
    int64_t ofStrip = countVectorsOfStrip();
    for (int64_t vectors = 1; vectors <= kMostVectors; ++vectors)
      if ((vectors - 1) * product.lanes < product.columns &&
          (vectors <= ofStrip || vectors % ofStrip == 0) &&
          getMostRows(vectors, defaults) >= std::min<int64_t>(product.rows, 2))
        widths.push_back(vectors * product.lanes);
    Number columns =
        rule.draw("tile_columns", roles.tile.vectors * product.lanes, widths);
    int64_t vectors = columns.getValue() / product.lanes;
    // With one more, the operands still fit if the broadcast ones are kept.
    int64_t most = getMostRows(vectors, defaults);
    most += (most + 1) * (vectors + 1) + 1 <= defaults.registers;
    most = std::min({most, product.rows, kMostRows});
    llvm::append_range(heights, llvm::seq(most / 3 + 1, most + 1));
    return {rule.draw("tile_rows",
                      chooseRegisterTile(roles.product, defaults, vectors).rows,
                      heights),
            columns};
  }

  /// Returns the K loop that is to be unrolled, or null.
  ForOp splitUnrolledK() {
    constexpr int64_t kMostSteps = 8;
    std::optional<int64_t> extent = getConstantExtent(reduceLoops.back());
    SmallVector<int64_t> counts;
    for (int64_t count : llvm::seq_inclusive<int64_t>(2, kMostSteps))
      if (extent && *extent % count == 0)
        counts.push_back(count);
    // No default: it gains less than it loses where LLVM then spills.
    Knob count = rule.choose("unrolled_terms", 1, counts);
    if (count.value == 1)
      return nullptr;
    if (count.value != extent)
      reduceLoops.append(
          rule.split(reduceLoops.pop_back_val(), rule.draw(count)));
    return reduceLoops.back();
  }

  void tile() {
    auto getLoops = [&](ArrayRef<Value> axes) {
      return llvm::map_to_vector(
          axes, [&](Value axis) { return view.getLoop(axis); });
    };
    tasks = getLoops(roles.batches);
    reduceLoops = getLoops(view.getOpenAxes(/*isReduce=*/true));
    Loops groups = getLoops(roles.groups);
    ForOp rowLoop = view.getLoop(roles.row),
          laneLoop = view.getLoop(roles.strip ? roles.strip : roles.lane);

    auto [rows, lanes] = drawTile();
    vectorWidth = width = lanes.getValue();
    if (roles.strip)
      lanes = spanStrips();
    height = rows.getValue();
    // Bands are cut from the outermost rows, if the size of those is known.
    Value top = groups.empty() ? roles.row : roles.groups.front();
    int64_t steps = llvm::divideCeilSigned(view.getExtent(top).value_or(1),
                                           groups.empty() ? height : 1);
    CacheBlock block = chooseCacheBlock(product, width, blockK(),
                                        hasThreads ? defaults.cores : 1, steps);
    if (product.isDynamic)
      block = {
          std::clamp<int64_t>(llvm::divideCeilSigned(product.columns, width), 1,
                              defaults.dynamicPanels),
          /*bands=*/1};
    Number panelCount =
        rule.draw("panels", block.panels,
                  getShares(llvm::divideCeilSigned(product.columns, width)));
    panelsPerBlock = panelCount.getValue();

    Loops columns, tiles;
    if (product.isDynamic && hasThreads && tasks.empty()) {
      // There may be too few blocks to share out evenly.
      Loops parts = rule.split(laneLoop, lanes);
      Loops shares =
          rule.splitInto(parts[0], rule.drawNear("shares", defaults.cores));
      tasks.push_back(shares[0]);
      columns = rule.split(shares[1], panelCount);
      columns.push_back(parts[1]);
    } else {
      columns = rule.split(laneLoop, {panelCount, lanes});
    }
    Knob band = rule.choose(
        "band",
        llvm::divideCeilSigned(std::max<int64_t>(steps, 1), block.bands),
        getShares(steps, site.band ? steps : steps / (4 * defaults.cores)));
    if (band.value >= steps) {
      tiles = rule.split(rowLoop, rows);
    } else if (Number share = rule.draw(band); groups.empty()) {
      tiles = rule.split(rowLoop, {share, rows});
      tasks.push_back(tiles.front());
      tiles.erase(tiles.begin());
    } else {
      tiles = rule.split(rowLoop, rows);
      Loops parts = rule.split(groups.front(), share);
      tasks.push_back(parts[0]);
      groups.front() = parts[1];
    }
    tasks.push_back(columns[0]);
    rowTiles = tiles[0];
    accumulatorLoop = columns[1];
    Loops inside = {accumulatorLoop};
    // Several tiles of rows may take each panel in turn, while it is near.
    int64_t rowSteps =
        panelsPerBlock > 1 ? getConstantExtent(rowTiles).value_or(1) : 1;
    if (Knob run = rule.choose("row_tiles", 1, getShares(rowSteps));
        run.value > 1) {
      Loops parts = rule.split(rowTiles, rule.draw(run));
      rowTiles = parts[0];
      inside.push_back(accumulatorLoop = parts[1]);
    }
    registerLoops = {tiles[1], columns[2]};
    if (roles.strip) {
      Loops parts = rule.split(view.getLoop(roles.lane), Number(vectorWidth));
      inside.push_back(accumulatorLoop = parts[0]);
      registerLoops.push_back(parts[1]);
    }
    epilogueLoop = blocksOfK ? columns[0] : rowTiles;
    if (!blocksOfK && !groups.empty() &&
        view.getInnermostAxis(view.writes.front()) != roles.lane)
      epilogueLoop = groups.back();

    Loops order = tasks;
    if (blocksOfK)
      order.push_back(blocksOfK);
    order.append(groups);
    order.push_back(rowTiles);
    order.append(inside);
    keepWindowOutside();
    unrolledK = splitUnrolledK();
    order.append(reduceLoops);
    order.append(registerLoops);
    rule.arrange(site.block, site.band, order);
  }

  /// Returns the block, under `epilogueLoop`, that takes the finished sums; or
  /// null if they go straight to the output.
  BlockOp placeEpilogue() {
    const Access &write = view.writes.front();
    BlockOp epilogue = site.epilogue;
    if (epilogue && !rule.reverseComputeAt(epilogue, epilogueLoop))
      leftOver.push_back(std::exchange(epilogue, nullptr));
    if (view.getInnermostAxis(write) == roles.lane)
      return epilogue;
    // The sums are kept with the lanes last, and transposed on their way out.
    if (!epilogue) {
      Blocks before = getChildBlocks(epilogueLoop);
      epilogue = rule.cacheWrite(site.block, write.buffer, epilogueLoop);
      if (BlockOp first = getChildBlocks(epilogueLoop).front();
          first != before.front())
        start = first;
    }
    if (epilogue)
      rule.transformLayout(
          site.block,
          moveLast(write.buffer, *findDimension(write, roles.lane)));
    return epilogue;
  }

  void accumulate() {
    rule.vectorize(registerLoops.back());
    for (ForOp loop : llvm::drop_end(registerLoops))
      rule.unroll(loop);
    Value output = getBuffers(site.block, /*isWrite=*/true).front();
    if (rule.cacheWrite(site.block, output, accumulatorLoop)) {
      Blocks copies = getChildBlocks(accumulatorLoop);
      llvm::erase(copies, site.block);
      keepInRegisters(rule, copies, accumulatorLoop);
    }
    rule.decompose(site.block, reduceLoops.front());
    if (unrolledK)
      rule.unroll(unrolledK);
  }

  /// Takes the prologue that writes `buffer` off the list, or returns null.
  BlockOp takePrologue(Value buffer) {
    for (BlockOp prologue : site.prologues)
      if (!llvm::is_contained(takenPrologues, prologue) &&
          llvm::is_contained(getBuffers(prologue, /*isWrite=*/true), buffer)) {
        takenPrologues.push_back(prologue);
        return prologue;
      }
    return nullptr;
  }

  /// Whether each strip of `read` lies as it would if it were packed.
  bool readsStrips(const Access &read) const {
    std::optional<size_t> dim =
        roles.strip ? findDimension(read, roles.strip) : std::nullopt;
    return dim && view.getInnermostAxis(read) == roles.lane &&
           llvm::none_of(view.getAxes(/*isReduce=*/true), [&](Value axis) {
             return llvm::any_of(
                 ArrayRef(read.indices).take_front(*dim),
                 [&](const IndexExpr &index) { return index.uses(axis); });
           });
  }

  void pack(const Access &read) {
    BlockOp prologue = takePrologue(read.buffer);
    if (readsPanels(read, roles.lane) || (!prologue && readsStrips(read))) {
      if (prologue)
        leftOver.push_back(prologue);
      return;
    }
    bool isFixed = isConstant(read.buffer);
    int64_t bytes =
        product.k * product.columns * defaults.vectorBytes / product.lanes;
    bool isReadInPlace =
        view.getInnermostAxis(read) == roles.lane && !isFixed && !prologue &&
        !rule.decide("packs", bytes > defaults.directBytes &&
                                  product.columns > width &&
                                  product.groups * product.rows > height);
    // A constant is packed whole, which lowering then does only once.
    ForOp place = isFixed     ? nullptr
                  : site.band ? site.batch
                  : blocksOfK ? blocksOfK
                              : tasks.back();
    BlockOp copy = isReadInPlace
                       ? nullptr
                       : rule.cacheRead(site.block, read.buffer, place);
    if (prologue && !(copy && rule.computeInline(prologue)))
      leftOver.push_back(prologue);
    if (!copy)
      return;
    rule.transformLayout(
        copy, moveLast(getBuffers(copy, /*isWrite=*/true).front(),
                       *findDimension(read, roles.lane), vectorWidth));
    if (!isFixed)
      scheduleMap(rule, copy, place);
  }

  /// Gets the operand that is broadcast ready, a tile of rows at a time.
  void prepareBroadcast(const Access &read) {
    BlockOp prologue = takePrologue(read.buffer);
    // A tile of rows is computed again for each block of panels.
    constexpr int64_t kColumnsPerOp = 32;
    int64_t columns = std::min(panelsPerBlock * width, product.columns);
    // So it is for each batch that does not index it.
    bool isUsedOnce = columns == product.columns &&
                      llvm::all_of(roles.batches, [&](Value axis) {
                        return uses(read, axis);
                      });
    // The rows of a register tile would be a part of each stored tile.
    bool goesByTiles = view.isDirect(read) && !roles.strip;
    // As in `x @ x.T`, where each tile of rows needs all the others.
    bool isAlsoPacked = llvm::any_of(view.reads, [&](const Access &other) {
      return other.buffer == read.buffer && uses(other, roles.lane);
    });
    if (prologue) {
      if (goesByTiles && !isAlsoPacked &&
          (isUsedOnce ||
           columns >= kColumnsPerOp * (Stage::of(prologue).cost + 1)) &&
          rule.computeAt(prologue, rowTiles))
        scheduleMap(rule, prologue, rowTiles);
      else
        leftOver.push_back(prologue);
      return;
    }
    // Lowering keeps a copy of narrow floats in f32, which takes their
    // conversion out of the innermost loop.
    bool isConverted = isNarrowerThanSums(read);
    bool isCopiedOften =
        !isScattered(read) && !isUsedOnce && columns < 4 * kColumnsPerOp;
    if (isConverted && !site.band && (isCopiedOften || !goesByTiles)) {
      if (BlockOp copy = rule.cacheRead(site.block, read.buffer, nullptr))
        leftOver.push_back(copy);
      return;
    }
    if (view.isDirect(read) && (panelsPerBlock > 1 || isConverted) &&
        rule.decide("gathers", isScattered(read) || isConverted))
      if (BlockOp copy = rule.cacheRead(site.block, read.buffer, rowTiles))
        scheduleMap(rule, copy, rowTiles);
  }

  bool isNarrowerThanSums(const Access &read) const {
    return isa<Float16Type, BFloat16Type>(getElementTypeOrSelf(read.buffer)) &&
           sumsInF32;
  }

  Rule &rule;
  const Defaults &defaults;
  const ContractionSite &site;
  /// From before the first step. A step may replace a buffer of it.
  View view;
  AxisRoles roles;
  const Product product;
  bool hasThreads, sumsInF32;

  /// The columns of a panel, and those of the vectorized loop.
  int64_t width = 0, vectorWidth = 0;
  int64_t height = 0, panelsPerBlock = 0;
  Loops tasks, reduceLoops, registerLoops;
  ForOp blocksOfK, rowTiles, unrolledK;
  /// The loop in whose body one tile is in registers.
  ForOp accumulatorLoop;
  /// The loop at the end of whose body some sums are complete.
  ForOp epilogueLoop;
  /// Fetches the old values of an output that is transposed.
  BlockOp start;
  Blocks takenPrologues, leftOver;
};
} // namespace

bool tir::scheduleContraction(Rule &rule, const ContractionSite &site) {
  View view = rule.view(site.block, site.band);
  std::optional<AxisRoles> roles = chooseRoles(rule, view, site.prologues);
  if (view.getOpenAxes(/*isReduce=*/true).empty())
    return false;
  if (!roles) {
    rule.miss("RuleRefused",
              Refusal(site.block->getLoc())
                  << "the contraction rule is refused: " << BlockOp(site.block)
                  << " has no axis for the lanes, which must be a whole "
                     "subscript of the output and of each operand that has it");
    return false;
  }
  rule.beginRule("contraction");
  ContractionRule(rule, site, view, *roles).run();
  return true;
}
