//===- FoldScalars.cpp - Tensors of one element, as scalars ---------------===//

#include "Tracer.h"
#include "Unused.h"
#include "tir/Graph/Graph.h"
#include "tir/Graph/Passes.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::tir {
#define GEN_PASS_DEF_FOLDSCALARSPASS
#include "tir/Graph/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::graph;

static bool hasOneElement(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return type && type.hasStaticShape() && type.getNumElements() == 1;
}

namespace {
class ScalarFolder {
public:
  explicit ScalarFolder(MLIRContext *context) : rewriter(context) {}

  /// The ops that make its operands must have been visited.
  void visit(Operation *op) {
    rewriter.setInsertionPoint(op);
    if (auto map = dyn_cast<linalg::GenericOp>(op))
      return visitMap(map);
    Value scalar;
    if (isa<tensor::FromElementsOp>(op) && op->getNumOperands() == 1)
      scalar = op->getOperand(0);
    else if (isa<tensor::CastOp, tensor::CollapseShapeOp,
                 tensor::ExpandShapeOp>(op))
      scalar = find(op->getOperand(0));
    else if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
      scalar = hasOneElement(slice)
                   ? readConstant(slice.getSource(), slice.getStaticOffsets())
                   : nullptr;
    else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      return visitExtract(extract);
    if (scalar)
      scalars[op->getResult(0)] = scalar;
  }

  bool hasChanged = false;

private:
  /// The scalar that each element of `tensor` is, or null.
  Value find(Value tensor) {
    if (Value scalar = scalars.lookup(tensor); scalar || !hasOneElement(tensor))
      return scalar;
    return readConstant(
        tensor,
        SmallVector<int64_t>(cast<ShapedType>(tensor.getType()).getRank()));
  }

  Value readConstant(Value tensor, ArrayRef<int64_t> at) {
    DenseElementsAttr elements;
    SmallVector<uint64_t> place(at.begin(), at.end());
    if (!matchPattern(tensor, m_Constant(&elements)) ||
        !elements.getElementType().isSignlessIntOrIndexOrFloat() ||
        !ElementsAttr::isValidIndex(elements.getType(), place))
      return nullptr;
    return arith::ConstantOp::create(
        rewriter, tensor.getLoc(),
        cast<TypedAttr>(elements.getValues<Attribute>()[place]));
  }

  void visitExtract(tensor::ExtractOp extract) {
    Value tensor = extract.getTensor();
    auto at = getConstantIntValues(getAsOpFoldResult(extract.getIndices()));
    // Another subscript would have to be checked.
    if (!at || !extract.getTensor().getType().hasStaticShape() ||
        !ElementsAttr::isValidIndex(
            extract.getTensor().getType(),
            SmallVector<uint64_t>(at->begin(), at->end())))
      return;
    // Such as a shape, whose sizes would otherwise go through memory.
    auto list = tensor.getDefiningOp<tensor::FromElementsOp>();
    if (Value scalar = list && at->size() == 1 ? list.getElements()[at->front()]
                                               : find(tensor)) {
      extract.replaceAllUsesWith(scalar);
      hasChanged = true;
    }
  }

  void visitMap(linalg::GenericOp map) {
    if (!isTraceable(map) || map.getNumResults() != 1)
      return;
    SmallVector<Value> taken = takeScalars(map);
    bool isNested = map->getParentOfType<linalg::LinalgOp>() != nullptr;
    bool isSingle = hasOneElement(map.getResult(0));
    if (taken.empty() && !(isSingle && (isNested || map.getInputs().empty())))
      return;
    hasChanged = true;
    foldBody(map.getBody());
    rewriter.setInsertionPoint(map);
    // Other work on a tensor stays where the tensor is, which may be a GPU.
    auto decides = [&](Value scalar) {
      return map.getInputs().empty() || !matchPattern(scalar, m_Constant());
    };
    if (isSingle && (isNested || llvm::any_of(taken, decides)))
      return replaceByScalars(map);
    Value element = map.getBody()->getTerminator()->getOperand(0);
    if (element.getParentBlock() != map.getBody())
      scalars[map.getResult(0)] = element;
    else if (matchPattern(element, m_Constant()))
      scalars[map.getResult(0)] =
          rewriter.clone(*element.getDefiningOp())->getResult(0);
  }

  /// Has the body use a scalar in place of each input that is one, and returns
  /// those.
  SmallVector<Value> takeScalars(linalg::GenericOp map) {
    SmallVector<Value> taken;
    SmallVector<AffineMap> maps = map.getIndexingMapsArray();
    for (unsigned input :
         llvm::reverse(llvm::seq<unsigned>(map.getNumDpsInputs()))) {
      Value scalar = find(map.getInputs()[input]);
      if (!scalar)
        continue;
      taken.push_back(scalar);
      map.getBody()->getArgument(input).replaceAllUsesWith(scalar);
      map.getBody()->eraseArgument(input);
      map.getInputsMutable().erase(input);
      maps.erase(maps.begin() + input);
    }
    map.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    return taken;
  }

  void foldBody(Block *body) {
    for (Operation &op : llvm::make_early_inc_range(*body)) {
      SmallVector<Value> results;
      rewriter.setInsertionPoint(&op);
      if (isa_and_nonnull<arith::ArithDialect>(op.getDialect()) &&
          succeeded(rewriter.tryFold(&op, results)) && !results.empty())
        rewriter.replaceOp(&op, results);
    }
  }

  void replaceByScalars(linalg::GenericOp map) {
    Location loc = map.getLoc();
    Value zero = arith::ConstantIndexOp::create(rewriter, loc, 0);
    map.walk([&](linalg::IndexOp index) {
      if (index->getParentOfType<linalg::LinalgOp>() == map)
        rewriter.replaceOp(index, zero);
    });
    IRMapping mapping;
    for (OpOperand &operand : map->getOpOperands()) {
      Value argument = map.getMatchingBlockArgument(&operand);
      if (argument.use_empty())
        continue;
      AffineMap subscripts = map.getMatchingIndexingMap(&operand);
      SmallVector<Value> at;
      for (int64_t index :
           subscripts.compose(SmallVector<int64_t>(map.getNumLoops())))
        at.push_back(arith::ConstantIndexOp::create(rewriter, loc, index));
      mapping.map(argument, isa<TensorType>(operand.get().getType())
                                ? tensor::ExtractOp::create(rewriter, loc,
                                                            operand.get(), at)
                                : operand.get());
    }
    for (Operation &op : map.getBody()->without_terminator())
      rewriter.clone(op, mapping);
    Value scalar =
        mapping.lookupOrDefault(map.getBody()->getTerminator()->getOperand(0));
    Value tensor =
        tensor::FromElementsOp::create(rewriter, loc, map.getType(0), scalar);
    scalars[tensor] = scalar;
    map.getResult(0).replaceAllUsesWith(tensor);
  }

  IRRewriter rewriter;
  DenseMap<Value, Value> scalars;
};

struct FoldScalars : tir::impl::FoldScalarsPassBase<FoldScalars> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      ScalarFolder folder(&getContext());
      function.walk([&](Operation *op) { folder.visit(op); });
      if (folder.hasChanged)
        eraseUnused(function);
    }
  }
};
} // namespace
