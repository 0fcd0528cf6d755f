//===- DecomposeSorts.cpp - What sort and top-k mean ----------------------===//
//
// Maps compute the keys, with the sorted dimension last. An argsort orders each
// row of them, and a gather makes each result. So an input that nobody wants
// sorted costs nothing, and the maps fuse with their neighbours.
//
//===----------------------------------------------------------------------===//

#include "Sorts.h"

#include "StageBuilder.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::graph;

/// Whether each element of `tensor` is its own subscript along `dimension`.
static bool isIota(Value tensor, unsigned dimension) {
  auto map = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!map || map->getNumResults() != 1 ||
      !map.getIndexingMapsArray().back().isIdentity())
    return false;
  Value element = map.getBlock()->getTerminator()->getOperand(0);
  if (auto conversion = element.getDefiningOp<arith::IndexCastOp>())
    element = conversion.getIn();
  if (auto index = element.getDefiningOp<linalg::IndexOp>())
    return index.getDim() == dimension;
  // A broadcast or a transpose of one.
  auto argument = dyn_cast<BlockArgument>(element);
  if (!argument || argument.getOwner() != map.getBlock())
    return false;
  OpOperand *source = map.getMatchingOpOperand(argument);
  std::optional<unsigned> inner =
      map.getMatchingIndexingMap(source).getResultPosition(
          getAffineDimExpr(dimension, tensor.getContext()));
  return inner && isIota(source->get(), *inner);
}

namespace {
class SortBuilder : public StageBuilder {
public:
  /// `sizes` are those of the tensors that it makes.
  SortBuilder(Operation *op, ArrayRef<OpFoldResult> sizes, unsigned dimension)
      : StageBuilder(op, sizes), stem(getStem(op)), dimension(dimension),
        all(getMultiDimIdentityMap(sizes.size())),
        rows(all.dropResult(dimension).insertResult(getAffineDimExpr(dimension),
                                                    sizes.size() - 1)),
        rowSizes(applyPermutationMap(rows, sizes)) {}

  /// `input`, with the sorted dimension last.
  Value toRows(Value input) {
    if (rows == all)
      return input;
    return map(stem + "_rows", rows, getElementTypeOrSelf(input),
               {{input, all}}, [](ValueRange x) { return x[0]; })
        .value;
  }

  /// The rows of `key`, which is a value of the comparator of `op`.
  Value computeKeys(SortOp op, Value key) {
    Block &comparator = op.getComparator().front();
    if (auto argument = dyn_cast<BlockArgument>(key);
        argument && argument.getOwner() == &comparator)
      return toRows(op.getInputs()[argument.getArgNumber() / 2]);
    SetVector<Value> needed;
    needed.insert(key);
    for (size_t next = 0; next < needed.size(); ++next)
      if (Operation *inner = needed[next].getDefiningOp();
          inner && inner->getBlock() == &comparator)
        needed.insert_range(inner->getOperands());
    auto isNeeded = [&](Value value) { return needed.contains(value); };
    SmallVector<Value> arguments =
        llvm::filter_to_vector(ValueRange(comparator.getArguments()), isNeeded);
    auto inputs = llvm::map_to_vector(arguments, [&](Value argument) {
      unsigned number = cast<BlockArgument>(argument).getArgNumber();
      return Operand{op.getInputs()[number / 2], all};
    });
    auto body = [&](ValueRange elements) {
      IRMapping mapping;
      mapping.map(arguments, elements);
      for (Operation &inner : comparator)
        if (llvm::any_of(inner.getResults(), isNeeded))
          clone(inner, mapping);
      return mapping.lookupOrDefault(key);
    };
    return map(stem + "_keys", rows, key.getType(), inputs, body).value;
  }

  ArgsortOp argsort(ValueRange inputs, KeyOrder order, bool isPartial = false) {
    Value empty = tensor::EmptyOp::create(*this, rowSizes, getI32Type());
    auto op =
        ArgsortOp::create(*this, empty.getType(), inputs, empty, isPartial,
                          order.isDescending, order.isUnsigned, order.isTotal);
    op->setAttr(kNameAttr, getStringAttr(stem));
    return op;
  }

  /// The elements of `source` at `positions`. All three are rows.
  Value permuteRows(Value source, Value positions) {
    return gather("_permute", source, positions, rows, rows.getNumDims() - 1);
  }

  /// The same for an input, and a result of `type`.
  Value take(Value input, Value positions, Type type) {
    if (isIota(input, dimension))
      return widen(positions, type);
    return createOrFold<tensor::CastOp>(
        type, gather("_values", input, positions, all, dimension));
  }

  /// `positions` themselves, as a result of `type`.
  Value widen(Value positions, Type type) {
    Type element = getElementTypeOrSelf(type);
    if (rows != all || !element.isInteger(32))
      positions = map(stem + "_positions", all, element, {{positions, rows}},
                      [&](ValueRange x) -> Value {
                        return element.isIndex() ? toIndex(x[0]) : x[0];
                      })
                      .value;
    return createOrFold<tensor::CastOp>(type, positions);
  }

private:
  Value toIndex(Value position) {
    return arith::IndexCastOp::create(*this, getIndexType(), position);
  }

  Value gather(StringRef suffix, Value source, Value positions, AffineMap space,
               unsigned along) {
    auto body = [&](ValueRange x) -> Value {
      SmallVector<Value> at;
      for (unsigned loop : llvm::seq(space.getNumDims()))
        at.push_back(loop == along ? toIndex(x[0])
                                   : linalg::IndexOp::create(*this, loop));
      return tensor::ExtractOp::create(*this, source, at);
    };
    return map(stem + suffix, space, getElementTypeOrSelf(source),
               {{positions, rows}}, body)
        .value;
  }

  StringRef stem;
  unsigned dimension;
  AffineMap all, rows;
  SmallVector<OpFoldResult> rowSizes;
};
} // namespace

static Value findPositions(SortBuilder &b, SortOp op) {
  if (op.getComparator().empty())
    return b
        .argsort(b.toRows(op.getInputs().front()),
                 {op.getDescending(), op.getIsUnsigned(), op.getTotalOrder()})
        .getResult();
  // Each sort is stable, so the most significant key goes last.
  Value positions;
  SmallVector<SortKey> keys = findSortKeys(op.getComparator().front());
  for (const SortKey &key : llvm::reverse(keys)) {
    Value rows = b.computeKeys(op, key.value);
    Value next =
        b.argsort(positions ? b.permuteRows(rows, positions) : rows, key.order)
            .getResult();
    positions = positions ? b.permuteRows(positions, next) : next;
  }
  if (positions)
    return positions;
  ArgsortOp general = b.argsort(
      llvm::map_to_vector(op.getInputs(), [&](Value x) { return b.toRows(x); }),
      {});
  general.getComparator().takeBody(op.getComparator());
  return general.getResult();
}

SmallVector<Value> tir::graph::decompose(SortOp op) {
  SortBuilder b(op, getSizes(op, op.getInputs().front()), op.getDimension());
  Value positions = findPositions(b, op);
  return llvm::map_to_vector(op.getInputs(), [&](Value input) {
    return b.take(input, positions, input.getType());
  });
}

SmallVector<Value> tir::graph::decompose(TopKOp op) {
  Value input = op.getInput();
  Value keys =
      SortBuilder(op, getSizes(op, input), op.getDimension()).toRows(input);
  OpBuilder builder(op);
  ReifiedRankedShapedTypeDims shapes;
  (void)op.reifyResultShapes(builder, shapes);
  SortBuilder b(op, shapes.front(), op.getDimension());
  KeyOrder order = {!op.getSmallest(), op.getIsUnsigned(), op.getTotalOrder()};
  Value positions = b.argsort(keys, order, /*isPartial=*/true).getResult();
  return {b.take(input, positions, op.getValues().getType()),
          b.widen(positions, op.getPositions().getType())};
}
