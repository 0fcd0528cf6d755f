//===- Unused.cpp - Erasing what a rewrite has left -----------------------===//

#include "Unused.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"

using namespace mlir;

void tir::graph::eraseUnused(Operation *root) {
  IRRewriter rewriter(root);
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    ReifiedRankedShapedTypeDims sizes;
    rewriter.setInsertionPoint(op);
    if (!op->use_empty() &&
        llvm::all_of(op->getUsers(),
                     [](Operation *user) {
                       auto dim = dyn_cast<tensor::DimOp>(user);
                       return dim && dim.getConstantIndex();
                     }) &&
        succeeded(reifyResultShapes(rewriter, op, sizes)))
      for (OpResult result : op->getResults())
        for (Operation *user : llvm::to_vector(result.getUsers())) {
          int64_t dim = *cast<tensor::DimOp>(user).getConstantIndex();
          ArrayRef<OpFoldResult> own = sizes[result.getResultNumber()];
          if (dim >= 0 && dim < static_cast<int64_t>(own.size()))
            rewriter.replaceOp(user, getValueOrCreateConstantIndexOp(
                                         rewriter, op->getLoc(), own[dim]));
        }
    if (isOpTriviallyDead(op))
      rewriter.eraseOp(op);
  });
}
