//===- CompactBuffers.cpp - Shrinking temporaries to their tiles ----------===//

#include "tir/Codegen/Passes.h"

#include "Blocks.h"
#include "Buffers.h"
#include "Dialect/Tir/Utils/IndexCode.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tir {
#define GEN_PASS_DEF_COMPACTBUFFERSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

void tir::foldSizes(AllocBufferOp alloc) {
  for (Operation *user : llvm::make_early_inc_range(alloc->getUsers())) {
    auto dim = dyn_cast<memref::DimOp>(user);
    if (!dim)
      continue;
    OpBuilder builder(dim);
    Value result = toValue(0, dim);
    for (auto [position, size] : llvm::enumerate(getShape(alloc))) {
      Value isWanted = builder.createOrFold<arith::CmpIOp>(
          dim.getLoc(), arith::CmpIPredicate::eq, dim.getIndex(),
          toValue(static_cast<int64_t>(position), dim));
      result = builder.createOrFold<arith::SelectOp>(
          dim.getLoc(), isWanted, toValue(size, dim), result);
    }
    dim.replaceAllUsesWith(result);
    dim.erase();
  }
}

/// Whether `span` is a better shape for a dimension than its whole `size`.
static bool isWorthwhile(const Span &span, const IndexExpr &size) {
  auto isLoop = [](Value value) { return ForOp::getOwner(value) != nullptr; };
  if (std::optional<int64_t> extent = span.extent.asConstant())
    return *extent < size.asConstant().value_or(*extent + 1);
  // A size that changes with a loop could not be allocated outside that loop.
  return !size.asConstant() && span.min.anyValue(isLoop) &&
         !span.extent.anyValue(isLoop);
}

/// Whether `tile` has too many elements to take them when fewer would do.
static bool isLargeTile(const Box &tile, ArrayRef<IndexExpr> shape) {
  constexpr uint64_t kMostElements = uint64_t(1) << 20;
  constexpr int64_t kUnknownSize = 1 << 10;
  uint64_t count = 1;
  for (auto [span, size] : llvm::zip_equal(tile.spans, shape)) {
    const IndexExpr &extent = isWorthwhile(span, size) ? span.extent : size;
    count = llvm::SaturatingMultiply<uint64_t>(
        count,
        std::max<int64_t>(extent.asConstant().value_or(kUnknownSize), 1));
  }
  return count > kMostElements;
}

/// Grows `sizes` until the strides are as `storage_align` asked, where they are
/// constant and that can be done.
static void align(AllocBufferOp alloc, MutableArrayRef<int64_t> sizes) {
  auto requests =
      dyn_cast_if_present<ArrayAttr>(alloc->removeAttr(kAlignmentsMark));
  // From the inside out, since inner sizes are part of outer strides.
  for (size_t next = requests ? sizes.size() : 0; next-- > 1;) {
    for (auto request : requests.getAsRange<ArrayAttr>()) {
      auto get = [&](unsigned i) {
        return cast<IntegerAttr>(request[i])
            .getValue()
            .getLimitedValue(1 << 20);
      };
      if (get(1) + 1 != next || get(2) == 0 ||
          ShapedType::isDynamicShape(sizes.drop_front(next)))
        continue;
      uint64_t inner =
          ShapedType::getNumElements(sizes.drop_front(next + 1)) % get(2);
      for (uint64_t more = 0; more < get(2); ++more)
        if ((sizes[next] + more) % get(2) * inner % get(2) == get(3)) {
          sizes[next] += static_cast<int64_t>(more);
          break;
        }
    }
  }
}

static void compact(AllocBufferOp alloc) {
  if (!isPlainTemporary(alloc))
    return;
  foldSizes(alloc);
  Accesses accesses = collectAccessesTo(alloc);
  if (accesses.empty())
    return alloc.erase();
  if (llvm::any_of(accesses, [](const Access &access) {
        return !isa<IndexedOpInterface>(access.op);
      }))
    return;
  SmallVector<IndexExpr> shape = getShape(alloc);
  Box tile =
      computeBox(SmallVector<Footprint, 0>(ArrayRef(accesses)), alloc, shape);

  OpBuilder builder(alloc);
  MemRefType type = alloc.getType();
  bool isLarge = isLargeTile(tile, shape);
  SmallVector<int64_t> sizes(type.getShape());
  SmallVector<Value> dynamicSizes;
  for (auto [dim, span] : llvm::enumerate(tile.spans)) {
    if (!isWorthwhile(span, shape[dim])) {
      if (type.isDynamicDim(dim))
        dynamicSizes.push_back(
            alloc.getDynamicSizes()[type.getDynamicDimIndex(dim)]);
      continue;
    }
    sizes[dim] = span.extent.asConstant().value_or(ShapedType::kDynamic);
    if (ShapedType::isDynamic(sizes[dim])) {
      dynamicSizes.push_back(arith::MaxSIOp::create(builder, alloc.getLoc(),
                                                    toValue(span.extent, alloc),
                                                    toValue(0, alloc)));
    } else if (isLarge && type.isDynamicDim(dim) && isNonNegative(span.min)) {
      // A bound such as that of `min(n, 100000)` may be far above the size.
      dynamicSizes.push_back(arith::MinSIOp::create(
          builder, alloc.getLoc(), toValue(sizes[dim], alloc),
          alloc.getDynamicSizes()[type.getDynamicDimIndex(dim)]));
      sizes[dim] = ShapedType::kDynamic;
    }
    for (const Access &access : accesses) {
      auto op = cast<IndexedOpInterface>(access.op);
      SmallVector<IndexExpr> indices = op.getExprs();
      indices[dim] = toStorable(simplify(access.indices[dim] - span.min), op);
      op.setExprs(indices);
    }
  }
  align(alloc, sizes);
  alloc.getDynamicSizesMutable().assign(dynamicSizes);
  alloc.getBuffer().setType(type.clone(sizes));
}

void tir::compactTemporaries(Operation *root) {
  SmallVector<AllocBufferOp> allocs;
  root->walk([&](AllocBufferOp alloc) { allocs.push_back(alloc); });
  llvm::for_each(allocs, compact);
}

namespace {
struct CompactBuffers : tir::impl::CompactBuffersPassBase<CompactBuffers> {
  void runOnOperation() override {
    lowerBlocks(getOperation());
    compactTemporaries(getOperation());
  }
};
} // namespace
