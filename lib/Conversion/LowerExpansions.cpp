//===- LowerExpansions.cpp - Views that part a size into dynamic ones -----===//

#include "tir/Conversion/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWEREXPANSIONSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;

static bool hasTwoUnknowns(memref::ExpandShapeOp view) {
  return llvm::any_of(view.getReassociationIndices(), [&](auto &group) {
    return llvm::count_if(group, [&](int64_t dim) {
             return view.getResultType().isDynamicDim(dim);
           }) > 1;
  });
}

static void lowerExpansion(memref::ExpandShapeOp view) {
  IRRewriter b(view);
  Location loc = view.getLoc();
  MemRefType type = view.getResultType();
  // The op's operands must be static just where its type is.
  auto asInType = [&](int64_t stated, Value value) {
    return ShapedType::isDynamic(stated) ? OpFoldResult(value)
                                         : b.getIndexAttr(stated);
  };
  auto source = memref::ExtractStridedMetadataOp::create(b, loc, view.getSrc());
  auto [stated, offset] = type.getStridesAndOffset();
  SmallVector<OpFoldResult> sizes = view.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [group, last] :
       llvm::zip_equal(view.getReassociationIndices(), source.getStrides())) {
    Value stride = last;
    for (int64_t dim : llvm::reverse(group)) {
      Value size = getValueOrCreateConstantIndexOp(b, loc, sizes[dim]);
      sizes[dim] = asInType(type.getDimSize(dim), size);
      strides[dim] = asInType(stated[dim], stride);
      stride = b.createOrFold<arith::MulIOp>(loc, stride, size);
    }
  }
  b.replaceOpWithNewOp<memref::ReinterpretCastOp>(
      view, type, source.getBaseBuffer(), asInType(offset, source.getOffset()),
      sizes, strides);
}

namespace {
struct LowerExpansions : tir::impl::LowerExpansionsPassBase<LowerExpansions> {
  void runOnOperation() override {
    getOperation().walk([](memref::ExpandShapeOp view) {
      if (hasTwoUnknowns(view))
        lowerExpansion(view);
    });
  }
};
} // namespace
