//===- TensorCores.cpp - Tiles for the warps of the tensor cores ----------===//

// A tile first becomes plain loops in which each lane computes the sums that
// the hardware leaves with it. So the analyses see who owns which element, and
// an accumulator that no other lane touches ends up in registers.

#include "Kernel.h"

#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace mlir;
using namespace mlir::tir;

/// The shape of one `mma.sync`, and the side of a matrix of `ldmatrix`.
static constexpr int64_t kRows = 16, kColumns = 8, kDepth = 16, kSide = 8;

/// `corner` with these two added to its last subscripts, swapped if
/// `transposed`.
static SmallVector<IndexExpr> offset(ArrayRef<IndexExpr> corner,
                                     const IndexExpr &first,
                                     const IndexExpr &second, bool transposed) {
  SmallVector<IndexExpr> element(corner);
  element.rbegin()[1] = element.rbegin()[1] + (transposed ? second : first);
  element.back() = element.back() + (transposed ? first : second);
  return element;
}

static Value convert(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  return type.isF32() ? Value(arith::ExtFOp::create(b, type, value))
                      : arith::TruncFOp::create(b, type, value);
}

static void distribute(ForOp loop, Intrinsic &intrinsic, StringAttr layouts,
                       MutableArrayRef<Intrinsic::Tile> tiles) {
  auto getTile = [&](unsigned position) {
    return cast<MemRefType>(intrinsic.description.getArgumentTypes()[position]);
  };
  bool isATransposed = layouts.strref()[0] == 't',
       isBTransposed = layouts.strref()[1] == 't';
  for (Intrinsic::Tile &tile : tiles)
    for (IndexExpr &index : tile.corner)
      index = toStorable(index, loop);
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  SmallVector<ForOp> nest;
  auto open = [&](StringRef name, int64_t extent) {
    nest.push_back(ForOp::create(b, name, extent));
    b.setInsertionPointToStart(nest.back().getBody());
    return IndexExpr(nest.back().getInductionVar());
  };
  IndexExpr lane = open("lane", Gpu::kWarpSize);
  IndexExpr row = open("rows", getTile(2).getDimSize(0) / kSide) * kSide;
  IndexExpr column = open("columns", getTile(2).getDimSize(1) / kSide) * kSide;
  row = row + lane.floorDiv(4);
  column = column + lane.mod(4) * 2 + open("pair", 2);
  IndexExpr k = open("k", getTile(0).getDimSize(isATransposed ? 0 : 1));
  nest[0].setKind(LoopKind::Bound);
  nest[0].setThread("threadIdx.x");
  nest[1]->setAttr(kWarpTileMark, layouts);

  Type type = getTile(2).getElementType();
  SmallVector<IndexExpr> element = offset(tiles[2].corner, row, column, false);
  Value lhs = LoadOp::create(b, tiles[0].buffer,
                             offset(tiles[0].corner, row, k, isATransposed));
  Value rhs = LoadOp::create(b, tiles[1].buffer,
                             offset(tiles[1].corner, k, column, isBTransposed));
  Value sum = LoadOp::create(b, tiles[2].buffer, element);
  lhs = convert(b, lhs, type);
  Value product = arith::MulFOp::create(b, lhs, convert(b, rhs, type));
  StoreOp::create(b, arith::AddFOp::create(b, sum, product), tiles[2].buffer,
                  element);
  loop.erase();
}

void tir::distributeWarpTiles(const Kernel &kernel) {
  for (ForOp loop : collectOpsBackward<ForOp>(kernel.getBody())) {
    auto source =
        dyn_cast_if_present<StringAttr>(getAnnotation(loop, Intrinsic::kKey));
    if (!source)
      continue;
    Outcome<Intrinsic> intrinsic = Intrinsic::parse(source, loop.getLoc());
    if (intrinsic.isRefused())
      continue;
    StringAttr layouts = intrinsic->getWarpLayouts();
    auto tiles = intrinsic->match(loop);
    bool hasLanes =
        llvm::any_of(Domain::of(loop).loops, [](const Domain::Loop &outer) {
          return getAxis(outer.op, "threadIdx") == 0U;
        });
    if (!tiles.isRefused() && !(layouts && hasLanes)) {
      if (layouts)
        distribute(loop, *intrinsic, layouts, *tiles);
      continue;
    }
    emitWarning(loop.getLoc())
        << describe(loop) << " runs as plain loops, and not by its intrinsic: "
        << (tiles.isRefused() ? "its accesses are checked as they run"
                              : "the tensor cores take threadIdx.x for their "
                                "lanes, so bind warps to threadIdx.y");
    NamedAttrList others(loop->getAttrOfType<DictionaryAttr>(kAnnotationsAttr));
    others.erase(Intrinsic::kKey);
    loop->setAttr(kAnnotationsAttr, others.getDictionary(loop.getContext()));
  }
}

namespace {
class TileEmitter {
public:
  TileEmitter(const Kernel &kernel, ForOp rows)
      : b(rows.getLoc(), rows), lane(kernel.getThread(0)),
        layouts(rows->getAttrOfType<StringAttr>(kWarpTileMark)),
        nest(collectOps<ForOp>(rows.getBody())),
        loads(collectOps<LoadOp>(rows.getBody())) {
    nest.insert(nest.begin(), rows);
  }

  void emit() {
    int64_t rows = getExtent(0) * kSide, columns = getExtent(1) * kSide;
    Type element = loads[2].getType();
    // There is no sum in bf16, so that one is rounded once for the tile.
    Type type = element.isF16() ? element : b.getF32Type();
    SmallVector<SmallVector<Value, 4>> sums;
    forEachSum(rows, columns, [&](size_t position, ArrayRef<IndexExpr> at) {
      sums.resize(position / 4 + 1);
      sums.back().push_back(
          convert(b, LoadOp::create(b, loads[2].getBuffer(), at), type));
    });
    for (int64_t k = 0; k < getExtent(3); k += kDepth) {
      SmallVector<Value> right;
      for (int64_t column = 0; column < columns; column += 2 * kSide)
        right.append(
            fetch(/*operand=*/1, column, k, columns - column > kSide ? 4 : 2));
      auto *next = sums.begin();
      for (int64_t row = 0; row < rows; row += kRows) {
        SmallVector<Value> left = fetch(/*operand=*/0, row, k, 4);
        for (size_t first = 0; first < right.size(); first += 2)
          multiply(left, ArrayRef(right).slice(first, 2), *next++);
      }
    }
    forEachSum(rows, columns, [&](size_t position, ArrayRef<IndexExpr> at) {
      StoreOp::create(b, convert(b, sums[position / 4][position % 4], element),
                      loads[2].getBuffer(), at);
    });
    nest[0].erase();
  }

private:
  int64_t getExtent(size_t depth) {
    return nest[depth].getExtent().getOffset();
  }

  /// The subscripts of `load` in one iteration of the nest.
  SmallVector<IndexExpr> getElement(LoadOp load, ArrayRef<int64_t> point) {
    SmallVector<IndexExpr> element = load.getExprs();
    for (IndexExpr &index : element)
      for (auto [loop, value] : llvm::zip_equal(nest, point))
        index = index.substitute(loop.getInductionVar(), value);
    return element;
  }

  void forEachSum(int64_t rows, int64_t columns,
                  function_ref<void(size_t, ArrayRef<IndexExpr>)> use) {
    size_t position = 0;
    for (int64_t row : llvm::seq(rows / kRows))
      for (int64_t column : llvm::seq(columns / kColumns))
        for (int64_t sum : llvm::seq(4))
          use(position++,
              getElement(loads[2], {row * 2 + sum / 2, column, sum % 2, 0}));
  }

  static bool suitsLdMatrix(Value buffer, const IndexExpr &column) {
    auto alloc = buffer.getDefiningOp<AllocBufferOp>();
    return alloc && alloc.getScope() == Scope::Shared &&
           alloc.getType().getShape().back() > 0 &&
           alloc.getType().getShape().back() % kSide == 0 &&
           column.mod(kSide) == 0;
  }

  /// This lane's pair of elements from each of `count` matrices of an operand.
  /// They start at `outer`, a row of A or a column of B, and at `k`.
  SmallVector<Value> fetch(unsigned operand, int64_t outer, int64_t k,
                           int64_t count) {
    LoadOp load = loads[operand];
    bool isKFirst = (layouts.strref()[operand] == 't') == (operand == 0);
    SmallVector<IndexExpr> corner = getElement(load, {0, 0, 0, 0});
    for (IndexExpr &index : corner)
      index = simplify(index.substitute(lane.asVariable(), 0));
    auto locate = [&](const IndexExpr &matrix, const IndexExpr &along,
                      const IndexExpr &across) {
      IndexExpr fast = matrix.mod(2) * kSide, slow = matrix.floorDiv(2) * kSide;
      return offset(corner, (operand == 0 ? fast : slow) + along + outer,
                    (operand == 0 ? slow : fast) + across + k, isKFirst);
    };

    auto pair = VectorType::get(2, load.getType());
    SmallVector<Value> pairs;
    if (!suitsLdMatrix(load.getBuffer(), corner.back())) {
      for (int64_t matrix : llvm::seq(count)) {
        auto read = [&](int64_t half) -> Value {
          return LoadOp::create(
              b, load.getBuffer(),
              locate(matrix, lane.floorDiv(4), lane.mod(4) * 2 + half));
        };
        pairs.push_back(vector::FromElementsOp::create(
            b, pair, ValueRange{read(0), read(1)}));
      }
      return pairs;
    }
    // Each lane gives the address of one row of one matrix.
    IndexExpr line = lane.mod(kSide);
    SmallVector<Value> indices;
    for (const IndexExpr &index :
         locate(lane.floorDiv(kSide).mod(count), isKFirst ? 0 : line,
                isKFirst ? line : 0))
      indices.push_back(IndexOp::create(b, simplify(index)));
    Value matrices = nvgpu::LdMatrixOp::create(
        b, VectorType::get({count, 2}, load.getType()), load.getBuffer(),
        indices, isKFirst, static_cast<uint32_t>(count));
    for (int64_t matrix : llvm::seq(count))
      pairs.push_back(vector::ExtractOp::create(b, matrices, matrix));
    return pairs;
  }

  /// Not `nvgpu.mma.sync`, which has no lowering for bf16.
  void multiply(ArrayRef<Value> left, ArrayRef<Value> right,
                MutableArrayRef<Value> sums) {
    bool isHalf = loads[0].getType().isF16();
    auto toRegisters = [&](ArrayRef<Value> pairs) {
      return llvm::map_to_vector(pairs, [&](Value pair) -> Value {
        return isHalf ? pair : LLVM::BitcastOp::create(b, b.getI32Type(), pair);
      });
    };
    SmallVector<Value> old(sums);
    bool isPacked = sums[0].getType().isF16();
    auto pair = VectorType::get(2, b.getF16Type());
    if (isPacked)
      old = {vector::FromElementsOp::create(b, pair, sums.take_front(2)),
             vector::FromElementsOp::create(b, pair, sums.take_back(2))};
    NVVM::MMATypes type = isHalf ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
    SmallVector<Value> lhs = toRegisters(left), rhs = toRegisters(right);
    Value result = NVVM::MmaOp::create(
        b,
        LLVM::LLVMStructType::getLiteral(
            b.getContext(), llvm::to_vector(ValueRange(old).getTypes())),
        lhs, rhs, old, ArrayRef<int64_t>{kRows, kColumns, kDepth}, std::nullopt,
        std::nullopt, std::array{type, type},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    for (int64_t i : llvm::seq(4)) {
      sums[i] = LLVM::ExtractValueOp::create(b, result, isPacked ? i / 2 : i);
      if (isPacked)
        sums[i] = vector::ExtractOp::create(b, sums[i], i % 2);
    }
  }

  ImplicitLocOpBuilder b;
  IndexExpr lane;
  StringAttr layouts;
  /// The loops and the loads that `distribute` made.
  SmallVector<ForOp> nest;
  SmallVector<LoadOp> loads;
};
} // namespace

void tir::emitWarpTiles(const Kernel &kernel) {
  for (ForOp loop : collectOpsBackward<ForOp>(kernel.getBody()))
    if (loop->hasAttr(kWarpTileMark))
      TileEmitter(kernel, loop).emit();
}
