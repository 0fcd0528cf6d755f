//===- Elementwise.cpp - Arithmetic on tensors, as linalg -----------------===//

#include "Elementwise.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

/// Upstream's pass for this also takes a select on a scalar, and so reads past
/// the end of an operand that is smaller than the other.
static bool isTensorMap(Operation *op) {
  return OpTrait::hasElementwiseMappableTraits(op) &&
         op->getNumOperands() != 0 &&
         isa<RankedTensorType>(op->getOperand(0).getType());
}

LogicalResult tir::graph::convertElementwise(Operation *root) {
  SmallVector<Operation *> maps;
  root->walk([&](Operation *op) {
    if (isTensorMap(op))
      maps.push_back(op);
  });
  RewritePatternSet patterns(root->getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  ConversionTarget target(*root->getContext());
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !isTensorMap(op); });
  return applyPartialConversion(maps, target, std::move(patterns));
}
