//===- ValueBounds.cpp - Models for upstream's value bounds analysis ------===//

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace mlir::tir;

/// Result `position` of `op`'s map over the columns of `set`, or null if it
/// multiplies or divides by a value.
static AffineExpr getLinearExpr(IndexedOpInterface op, unsigned position,
                                ValueBoundsConstraintSet &set) {
  AffineExpr expr = op.getMap().getResult(position);
  if (!expr.isPureAffine())
    return {};
  SmallVector<AffineExpr> symbols;
  for (Value symbol : op.getSymbols())
    symbols.push_back(set.getExpr(symbol));
  return expr.replaceSymbols(symbols);
}

namespace {

template <typename Model, typename OpTy>
using BoundsModel = ValueBoundsOpInterface::ExternalModel<Model, OpTy>;

struct ForBounds : BoundsModel<ForBounds, ForOp> {
  void populateBoundsForIndexValue(Operation *op, Value value,
                                   ValueBoundsConstraintSet &set) const {
    set.bound(value) >= 0;
    if (AffineExpr extent = getLinearExpr(cast<ForOp>(op), 0, set))
      set.bound(value) < extent;
  }
};

struct BlockBounds : BoundsModel<BlockBounds, BlockOp> {
  void populateBoundsForIndexValue(Operation *op, Value value,
                                   ValueBoundsConstraintSet &set) const {
    auto block = cast<BlockOp>(op);
    unsigned position = block.getBody()->getNumArguments() +
                        cast<BlockArgument>(value).getArgNumber();
    if (AffineExpr binding = getLinearExpr(block, position, set))
      set.bound(value) == binding;
  }
};

struct IndexBounds : BoundsModel<IndexBounds, IndexOp> {
  void populateBoundsForIndexValue(Operation *op, Value value,
                                   ValueBoundsConstraintSet &set) const {
    if (AffineExpr expr = getLinearExpr(cast<IndexOp>(op), 0, set))
      set.bound(value) == expr;
  }
};

struct AllocBounds : BoundsModel<AllocBounds, AllocBufferOp> {
  void populateBoundsForShapedValueDim(Operation *op, Value value, int64_t dim,
                                       ValueBoundsConstraintSet &set) const {
    auto alloc = cast<AllocBufferOp>(op);
    if (alloc.getType().isDynamicDim(dim))
      set.bound(value)[dim] ==
          alloc.getDynamicSizes()[alloc.getType().getDynamicDimIndex(dim)];
  }
};

} // namespace

void tir::registerExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, TirDialect *) {
    ForOp::attachInterface<ForBounds>(*context);
    BlockOp::attachInterface<BlockBounds>(*context);
    IndexOp::attachInterface<IndexBounds>(*context);
    AllocBufferOp::attachInterface<AllocBounds>(*context);
  });
}
