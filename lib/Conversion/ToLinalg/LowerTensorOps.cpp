//===- LowerTensorOps.cpp - Tensor ops that upstream cannot bufferize -----===//

#include "tir/Conversion/Passes.h"

#include "Graph/StageBuilder.h"
#include "Rewriting.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Graph/Graph.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERTENSOROPSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

namespace {
/// How a gather or a scatter pairs the elements of a whole tensor with those of
/// its slices. The first dimensions of the slices are those of the indices.
struct SliceLayout {
  SliceLayout(Value whole, Value slices, Value indices, ArrayRef<int64_t> dims)
      : indices(indices), dims(dims), rank(getRank(whole)),
        batchRank(getRank(indices) - 1),
        keepsDims(getRank(slices) == batchRank + rank) {}

  static int64_t getRank(Value tensor) {
    return cast<RankedTensorType>(tensor.getType()).getRank();
  }

  /// The sizes that the slices of `whole` have, computed before `op`.
  SmallVector<OpFoldResult> getSliceSizes(Operation *op, Value whole) const {
    SmallVector<OpFoldResult> sizes = graph::getSizes(op, indices);
    sizes.pop_back();
    for (auto [dim, size] : llvm::enumerate(graph::getSizes(op, whole)))
      if (!llvm::is_contained(dims, static_cast<int64_t>(dim)))
        sizes.push_back(size);
      else if (keepsDims)
        sizes.push_back(Builder(op).getIndexAttr(1));
    return sizes;
  }

  /// The subscripts in the whole tensor of the element `at` of the slices.
  SmallVector<Value> locate(ImplicitLocOpBuilder &b, ValueRange at) const {
    SmallVector<Value> place;
    int64_t next = batchRank, coordinate = 0;
    for (int64_t dim : llvm::seq(rank)) {
      if (!llvm::is_contained(dims, dim)) {
        place.push_back(at[next++]);
        continue;
      }
      next += keepsDims;
      SmallVector<Value> where(at.take_front(batchRank));
      where.push_back(arith::ConstantIndexOp::create(b, coordinate++));
      Value index = tensor::ExtractOp::create(b, indices, where);
      place.push_back(
          index.getType().isIndex()
              ? index
              : arith::IndexCastOp::create(b, b.getIndexType(), index));
    }
    return place;
  }

  Value indices;
  ArrayRef<int64_t> dims;
  int64_t rank, batchRank;
  /// Whether a slice has a dimension of size 1 for each of `dims`.
  bool keepsDims;
};
} // namespace

static void lowerGather(tensor::GatherOp op) {
  SliceLayout layout(op.getSource(), op, op.getIndices(), op.getGatherDims());
  SmallVector<OpFoldResult> sizes = layout.getSliceSizes(op, op.getSource());
  graph::StageBuilder b(op, sizes);
  auto read = [&](ValueRange) -> Value {
    SmallVector<Value> at;
    for (size_t dim : llvm::seq(sizes.size()))
      at.push_back(linalg::IndexOp::create(b, dim));
    return tensor::ExtractOp::create(b, op.getSource(), layout.locate(b, at));
  };
  replaceWithCast(op, b.map("gather", b.getMultiDimIdentityMap(sizes.size()),
                            op.getType().getElementType(), {}, read)
                          .value);
}

static void lowerScatter(tensor::ScatterOp op) {
  SliceLayout layout(op.getDest(), op.getSource(), op.getIndices(),
                     op.getScatterDims());
  for (auto [given, wanted] :
       llvm::zip_equal(graph::getSizes(op, op.getSource()),
                       layout.getSliceSizes(op, op.getDest()))) {
    if (given == wanted)
      continue;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    SmallVector<Value> sizes =
        getValueOrCreateConstantIndexOp(b, op.getLoc(), {given, wanted});
    CheckOp::create(
        b,
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq, sizes[0], sizes[1]),
        "the source of tensor.scatter has a size {}, where its indices and its "
        "destination need {}",
        sizes);
  }
  replaceWithCast(op, createScatter(op, op.getSource(), op.getDest(),
                                    [&](auto &b, ValueRange at) {
                                      return layout.locate(b, at);
                                    }));
}

static void lowerBitcast(tensor::BitcastOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Type from = getSignless(getElementTypeOrSelf(op.getSource()));
  Type to = getSignless(op.getType().getElementType());
  Value source = castSign(b, op.getSource(), from);
  if (from == to)
    return replaceWithCast(op, source);

  bool isFlattened = isa<UnrankedTensorType>(source.getType());
  Value shape;
  if (isFlattened && op.getType().hasRank()) {
    source = tensor::CastOp::create(b, op.getType().clone(from), source);
  } else if (isFlattened) {
    shape = shape::ShapeOfOp::create(b, source);
    Value count = shape::NumElementsOp::create(b, b.getIndexType(), shape);
    source = tensor::ReshapeOp::create(
        b, RankedTensorType::get(ShapedType::kDynamic, from), source,
        tensor::FromElementsOp::create(b, count));
  }
  Value result = mapElements(op, source, to, [&](auto &inner, Value element) {
    return arith::BitcastOp::create(inner, to, element);
  });
  if (shape)
    result = tensor::ReshapeOp::create(b, UnrankedTensorType::get(to), result,
                                       shape);
  replaceWithCast(op, result);
}

static bool isPlainTensor(Type type) {
  auto ranked = dyn_cast<RankedTensorType>(type);
  return !ranked || !ranked.getEncoding();
}

namespace {
struct LowerTensorOps : tir::impl::LowerTensorOpsPassBase<LowerTensorOps> {
  void runOnOperation() override {
    SmallVector<Operation *> ops = findOpsOf("tensor", getOperation());
    llvm::erase_if(ops, [](Operation *op) {
      return !isa<tensor::GatherOp, tensor::ScatterOp, tensor::BitcastOp>(op) ||
             !llvm::all_of(op->getOperandTypes(), isPlainTensor) ||
             !llvm::all_of(op->getResultTypes(), isPlainTensor);
    });
    if (ops.empty())
      return markAllAnalysesPreserved();
    for (Operation *op : ops)
      llvm::TypeSwitch<Operation *>(op)
          .Case<tensor::GatherOp>(lowerGather)
          .Case<tensor::ScatterOp>(lowerScatter)
          .Case<tensor::BitcastOp>(lowerBitcast);
  }
};
} // namespace
