//===- GraphOps.cpp - Verifiers and shapes of the composite ops -----------===//

#include "tir/Graph/Graph.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tir::graph;

#include "tir/Graph/GraphDialect.cpp.inc"

#define GET_OP_CLASSES
#include "tir/Graph/GraphOps.cpp.inc"

void GraphDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tir/Graph/GraphOps.cpp.inc"
      >();
}

Type tir::graph::getWideType(Type element) {
  return isa<FloatType>(element) && element.getIntOrFloatBitWidth() < 32
             ? Float32Type::get(element.getContext())
             : element;
}

static LogicalResult verifySignature(Operation *op, TypeRange arguments,
                                     TypeRange results) {
  Block &body = op->getRegion(0).front();
  auto yield = dyn_cast_or_null<tir::graph::YieldOp>(
      body.empty() ? nullptr : &body.back());
  if (yield && body.getArgumentTypes() == arguments &&
      yield.getOperandTypes() == results)
    return success();
  return op->emitOpError("needs a region of the type ")
         << FunctionType::get(op->getContext(), arguments, results)
         << ", which ends in tir_graph.yield";
}

//===----------------------------------------------------------------------===//
// AttentionOp
//===----------------------------------------------------------------------===//

static LogicalResult verifyMaps(AttentionOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned width = op.getWidthLoop(), keys = op.getKeysLoop();
  unsigned depth = op.getDepthLoop(), loops = depth + 1;
  if (maps.size() != op->getNumOperands())
    return op.emitOpError("needs an indexing map for each operand");
  if (op.getType().getRank() == 0 ||
      maps.back() != AffineMap::getMultiDimIdentityMap(loops, op.getContext())
                         .getMajorSubMap(keys))
    return op.emitOpError("needs a loop for each dimension of its result, in "
                          "order, and then those of the keys and the depth");
  for (auto [position, map] : llvm::enumerate(ArrayRef(maps).drop_back())) {
    bool isValue = position == 2;
    if (map.getNumDims() != loops ||
        (position == 0 && map.isFunctionOfDim(keys)) ||
        (!isValue && map.isFunctionOfDim(width)) ||
        (position >= 2 && map.isFunctionOfDim(depth)))
      return op.emitOpError("operand ")
             << position << " has the map " << AffineMapAttr::get(map)
             << ", but only the value may depend on the width, only the query "
                "and the key on the depth, and the query not on the keys";
    if (map.getNumSymbols() != 0 ||
        map.getNumResults() != op.getShape(&op->getOpOperand(position)).size())
      return op.emitOpError("operand ")
             << position
             << " needs a map with no symbols, and with a result for each of "
                "its dimensions";
  }
  if (!op.getShapesToLoopsMap())
    return op.emitOpError("needs a dimension that is just the keys, and one "
                          "that is just the depth, to take their sizes from");
  return cast<IndexingMapOpInterface>(*op).verifyImpl();
}

LogicalResult AttentionOp::verifyRegions() {
  if (failed(verifyMaps(*this)))
    return failure();
  Type wide = getWideType(getType().getElementType());
  for (Value operand : getOperands().take_front(3))
    if (getWideType(getElementTypeOrSelf(operand)) != wide)
      return emitOpError("computes in ")
             << wide << ", and cannot take " << operand.getType();
  SmallVector<Type> arguments = {wide};
  for (Value extra : getExtras())
    arguments.push_back(getElementTypeOrSelf(extra));
  arguments.append(getKeysLoop(), IndexType::get(getContext()));
  return verifySignature(*this, arguments, wide);
}

LogicalResult
AttentionOp::reifyResultShapes(OpBuilder &builder,
                               ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getInit()));
  return success();
}

//===----------------------------------------------------------------------===//
// NormOp
//===----------------------------------------------------------------------===//

template <typename Size>
static SmallVector<Size> dropDimensions(ArrayRef<Size> sizes,
                                        ArrayRef<int64_t> dimensions) {
  SmallVector<Size> kept;
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (!llvm::is_contained(dimensions, static_cast<int64_t>(dim)))
      kept.push_back(size);
  return kept;
}

static SmallVector<Type> getNormTypes(Value input,
                                      ArrayRef<int64_t> dimensions) {
  auto type = cast<RankedTensorType>(input.getType());
  Type wide = getWideType(type.getElementType());
  Type rows =
      RankedTensorType::get(dropDimensions(type.getShape(), dimensions), wide);
  return {RankedTensorType::get(type.getShape(), wide), rows, rows};
}

void NormOp::build(OpBuilder &builder, OperationState &state, Value input,
                   Value epsilon, ArrayRef<int64_t> dimensions, bool centered) {
  build(builder, state, getNormTypes(input, dimensions), input, epsilon,
        dimensions, centered);
}

LogicalResult NormOp::verify() {
  ArrayRef<int64_t> dimensions = getDimensions();
  if (dimensions.empty() || dimensions.front() < 0 ||
      dimensions.back() >= getInput().getType().getRank() ||
      llvm::adjacent_find(dimensions, std::greater_equal<>()) !=
          dimensions.end())
    return emitOpError("needs some dimensions of its input, in rising order");
  SmallVector<Type> types = getNormTypes(getInput(), dimensions);
  if (getResultTypes() != types)
    return emitOpError("must give ") << types;
  if (getEpsilon().getType() != getElementTypeOrSelf(types.front()))
    return emitOpError("needs an epsilon of ")
           << getElementTypeOrSelf(types.front());
  return success();
}

LogicalResult NormOp::reifyResultShapes(OpBuilder &builder,
                                        ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getInput()));
  shapes.append(2, dropDimensions<OpFoldResult>(shapes[0], getDimensions()));
  return success();
}

//===----------------------------------------------------------------------===//
// ScatterOp
//===----------------------------------------------------------------------===//

LogicalResult ScatterOp::verifyRegions() {
  auto getSubscripts = [&](RankedTensorType type) {
    return SmallVector<Type>(type.getRank(), IndexType::get(getContext()));
  };
  if (!isElementType(getType().getElementType()))
    return emitOpError("cannot store elements of ")
           << getType().getElementType();
  return verifySignature(*this, getSubscripts(getSource().getType()),
                         getSubscripts(getType()));
}

LogicalResult
ScatterOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &shapes) {
  shapes.push_back(tensor::getMixedSizes(builder, getLoc(), getDest()));
  return success();
}
