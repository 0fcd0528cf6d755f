//===- BufferizeScatter.cpp - A scatter, as stores ------------------------===//

#include "tir/Graph/Graph.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tir::graph;

namespace {
struct ScatterModel
    : DstBufferizableOpInterfaceExternalModel<ScatterModel, ScatterOp> {
  /// A `linalg.generic` over the source, whose body stores.
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto scatter = cast<ScatterOp>(op);
    FailureOr<Value> source =
        getBuffer(rewriter, scatter.getSource(), options, state);
    FailureOr<Value> dest =
        getBuffer(rewriter, scatter.getDest(), options, state);
    if (failed(source) || failed(dest))
      return failure();
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    RankedTensorType type = scatter.getSource().getType();
    auto generic = linalg::GenericOp::create(
        b, *source, ValueRange(), b.getMultiDimIdentityMap(type.getRank()),
        SmallVector(type.getRank(), utils::IteratorType::parallel));
    generic->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    Block *body = b.createBlock(&generic.getRegion(), {}, type.getElementType(),
                                b.getLoc());
    SmallVector<Value> at;
    for (int64_t dim : llvm::seq(type.getRank()))
      at.push_back(linalg::IndexOp::create(b, dim));
    Operation *yield = scatter.getBody()->getTerminator();
    rewriter.mergeBlocks(scatter.getBody(), body, at);
    b.setInsertionPointToEnd(body);
    memref::StoreOp::create(b, body->getArgument(0), *dest,
                            yield->getOperands());
    linalg::YieldOp::create(b);
    rewriter.eraseOp(yield);
    replaceOpWithBufferizedValues(rewriter, op, *dest);
    return success();
  }
};
} // namespace

void tir::graph::registerExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GraphDialect *) {
    ScatterOp::attachInterface<ScatterModel>(*context);
  });
}
