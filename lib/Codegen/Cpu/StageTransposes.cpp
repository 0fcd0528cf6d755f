//===- StageTransposes.cpp - Transposing tiles in registers ---------------===//

#include "tir/Codegen/Passes.h"

#include "Codegen/Common/Blocks.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tir {
#define GEN_PASS_DEF_STAGETRANSPOSESPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static constexpr int64_t kMinSide = 3, kMaxSide = 16;

/// Whether `load` gets to the next element in the next iteration of `rows`, and
/// somewhere else in that of `lanes`.
static bool isTransposed(LoadOp load, ForOp rows, ForOp lanes) {
  MemRefType type = load.getBuffer().getType();
  Value row = rows.getInductionVar(), lane = lanes.getInductionVar();
  if (!type.getLayout().isIdentity() || type.getElementType().isInteger(1) ||
      isa<ComplexType>(type.getElementType()) ||
      llvm::any_of(load->getOperands(), [&](Value value) {
        return value != row && value != lane &&
               isDefinedIn(value, rows.getBody());
      }))
    return false;
  IndexExpr flat = 0;
  for (auto [index, size] :
       llvm::zip_equal(load.getExprs(), getShape(load.getBuffer())))
    flat = flat * size + index;
  IndexExpr rest = simplify(flat) - IndexExpr(row);
  return rest.isValid() && !rest.uses(row) &&
         (rest - IndexExpr(lane)).uses(lane) && rest.uses(lane);
}

/// Transposes a square whose side is a power of two, by swapping the blocks off
/// its diagonal at each scale. CPUs have one or two instructions for each swap.
static void transpose(ImplicitLocOpBuilder &b, MutableArrayRef<Value> rows) {
  auto side = static_cast<int64_t>(rows.size());
  for (int64_t scale = side / 2; scale >= 1; scale /= 2) {
    SmallVector<int64_t> low, high;
    for (int64_t i : llvm::seq(side)) {
      low.push_back(i & scale ? side + i - scale : i);
      high.push_back(i & scale ? side + i : i + scale);
    }
    for (int64_t i : llvm::seq(side)) {
      if (i & scale)
        continue;
      Value first = rows[i], second = rows[i + scale];
      rows[i] = vector::ShuffleOp::create(b, first, second, low);
      rows[i + scale] = vector::ShuffleOp::create(b, first, second, high);
    }
  }
}

/// Makes `load` read a tile that was transposed just before `rows`. LLVM keeps
/// both tiles in registers.
static void stage(LoadOp load, ForOp rows, ForOp lanes) {
  ImplicitLocOpBuilder b(load.getLoc(), rows);
  int64_t height = rows.getExtent().getOffset();
  int64_t width = lanes.getExtent().getOffset();
  auto side = static_cast<int64_t>(llvm::PowerOf2Ceil(std::max(height, width)));
  auto allocate = [&] {
    return AllocBufferOp::create(b,
                                 MemRefType::get({side, side}, load.getType()),
                                 "transposed", Scope::Local, ValueRange());
  };
  Value source = allocate(), target = allocate();

  auto outer = ForOp::create(b, "lane", width, LoopKind::Unrolled);
  b.setInsertionPointToStart(outer.getBody());
  auto inner = ForOp::create(b, "row", height, LoopKind::Vectorized);
  b.setInsertionPointToStart(inner.getBody());
  IRMapping mapping;
  mapping.map(lanes.getInductionVar(), outer.getInductionVar());
  mapping.map(rows.getInductionVar(), inner.getInductionVar());
  StoreOp::create(b, b.clone(*load, mapping)->getResult(0), source,
                  ArrayRef{IndexExpr(outer.getInductionVar()),
                           IndexExpr(inner.getInductionVar())});

  b.setInsertionPoint(rows);
  auto at = [&](int64_t row) {
    return SmallVector<Value>{toValue(row, rows), toValue(0, rows)};
  };
  SmallVector<Value> vectors;
  for (int64_t row : llvm::seq(side))
    vectors.push_back(vector::LoadOp::create(
        b, VectorType::get(side, load.getType()), source, at(row)));
  transpose(b, vectors);
  for (int64_t row : llvm::seq(height))
    vector::StoreOp::create(b, vectors[row], target, at(row));

  load.getBufferMutable().set(target);
  load.setExprs(
      {IndexExpr(rows.getInductionVar()), IndexExpr(lanes.getInductionVar())});
}

namespace {
struct StageTransposes : tir::impl::StageTransposesPassBase<StageTransposes> {
  void runOnOperation() override {
    lowerBlocks(getOperation());
    auto isSide = [](ForOp loop, LoopKind kind) {
      return loop && loop.getKind() == kind &&
             loop.getExtent().asConstant().value_or(0) >= kMinSide &&
             loop.getExtent().getOffset() <= kMaxSide;
    };
    Aliasing aliasing;
    getOperation().walk([&](ForOp rows) {
      auto lanes = dyn_cast<ForOp>(rows.getBody()->front());
      if (!isSide(rows, LoopKind::Unrolled) ||
          !isSide(lanes, LoopKind::Vectorized) || findCheck(rows, rows))
        return;
      Accesses accesses = collectAccesses(rows);
      for (LoadOp load : lanes.getOps<LoadOp>())
        if (isTransposed(load, rows, lanes) &&
            llvm::none_of(accesses, [&](const Access &access) {
              return access.isWrite &&
                     aliasing.mayAlias(access.buffer, load.getBuffer());
            }))
          stage(load, rows, lanes);
    });
  }
};
} // namespace
