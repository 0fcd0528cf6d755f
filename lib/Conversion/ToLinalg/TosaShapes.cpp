//===- TosaShapes.cpp - The values of TOSA's ops on shapes ----------------===//
//
// Upstream converts an op only if each of its shapes is a `tosa.const_shape`.
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"
#include "Tosa.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Utils/ConversionUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tir;

using TosaShape = SmallVector<int64_t>;

/// One element of the elementwise `op`. Nothing if it has no value.
static std::optional<int64_t> evaluateExtent(Operation *op, int64_t x,
                                             int64_t y) {
  using Extent = std::optional<int64_t>;
  auto ifDefined = [](bool isDefined, auto compute) {
    return isDefined ? Extent(compute()) : std::nullopt;
  };
  bool divides = x >= 0 && y > 0;
  return llvm::TypeSwitch<Operation *, Extent>(op)
      .Case([&](tosa::AddShapeOp) { return llvm::checkedAdd(x, y); })
      .Case([&](tosa::SubShapeOp) { return llvm::checkedSub(x, y); })
      .Case([&](tosa::MulShapeOp) { return llvm::checkedMul(x, y); })
      .Case([&](tosa::MaxShapeOp) { return std::max(x, y); })
      .Case([&](tosa::MinShapeOp) { return std::min(x, y); })
      .Case([&](tosa::DivFloorShapeOp) {
        return ifDefined(divides, [&] { return x / y; });
      })
      .Case([&](tosa::DivCeilShapeOp) {
        return ifDefined(divides, [&] { return llvm::divideCeilSigned(x, y); });
      })
      .Case([&](tosa::ModShapeOp) {
        return ifDefined(divides, [&] { return x % y; });
      })
      .Case([&](tosa::Exp2ShapeOp) {
        return ifDefined(x >= 0 && x < 63, [&] { return int64_t(1) << x; });
      })
      .Case([&](tosa::Log2CeilShapeOp) {
        return ifDefined(x > 0, [&] { return llvm::Log2_64_Ceil(x); });
      })
      .Case([&](tosa::Log2FloorShapeOp) {
        return ifDefined(x > 0, [&] { return llvm::Log2_64(x); });
      })
      .Default(std::nullopt);
}

/// The elements of a constant shape or tensor.
static std::optional<TosaShape> getKnownShape(Value value) {
  DenseIntElementsAttr elements;
  if (!matchPattern(value, m_Constant(&elements)))
    return std::nullopt;
  TosaShape shape;
  for (const APInt &element : elements)
    shape.push_back(element.getSExtValue());
  return shape;
}

static std::optional<TosaShape> evaluateShape(Operation *op) {
  if (auto dim = dyn_cast<tosa::DimOp>(op)) {
    auto type = dyn_cast<RankedTensorType>(dim.getInput1().getType());
    if (!type || dim.getAxis() >= type.getRank() ||
        type.isDynamicDim(dim.getAxis()))
      return std::nullopt;
    return TosaShape{type.getDimSize(dim.getAxis())};
  }
  SmallVector<TosaShape, 3> inputs;
  for (Value operand : op->getOperands()) {
    std::optional<TosaShape> known = getKnownShape(operand);
    if (!known)
      return std::nullopt;
    inputs.push_back(*known);
  }
  TosaShape result;
  if (isa<tosa::ConcatShapeOp>(op)) {
    for (const TosaShape &input : inputs)
      result.append(input);
    return result;
  }
  if (isa<tosa::SliceShapeOp>(op)) {
    int64_t start = inputs[1][0], size = inputs[2][0];
    if (start < 0 || size < 0 || start + size > int64_t(inputs[0].size()))
      return std::nullopt;
    return TosaShape(ArrayRef(inputs[0]).slice(start, size));
  }
  for (auto [x, y] : llvm::zip(inputs.front(), inputs.back())) {
    std::optional<int64_t> extent = evaluateExtent(op, x, y);
    if (!extent)
      return std::nullopt;
    result.push_back(*extent);
  }
  return result;
}

bool tir::evaluateTosaShapes(Operation *root) {
  bool hasChanged = false;
  for (Operation *op : findOpsOf("tosa", root)) {
    auto type = op->getNumResults() == 1 && op->getNumOperands() != 0
                    ? dyn_cast<tosa::shapeType>(op->getResult(0).getType())
                    : nullptr;
    std::optional<TosaShape> shape = type ? evaluateShape(op) : std::nullopt;
    if (!shape || int64_t(shape->size()) != type.getRank())
      continue;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    op->getResult(0).replaceAllUsesWith(tosa::getTosaConstShape(b, *shape));
    op->erase();
    hasChanged = true;
  }
  return hasChanged;
}
