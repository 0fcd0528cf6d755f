//===- CheckOperandSizes.cpp - Sizes that ops take on trust ---------------===//

#include "tir/Dialect/Shape/Transforms/Passes.h"

#include "ExtentBuilder.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CHECKOPERANDSIZESPASS
#include "tir/Dialect/Shape/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static bool isDynamic(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped && !shaped.hasStaticShape();
}

/// A select on a scalar picks one whole operand, of whatever shape.
static bool isElementwise(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() &&
         llvm::all_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>);
}

static void checkOperands(ExtentBuilder &b, Operation *op, Value fit,
                          ArrayRef<Extents> shapes) {
  b.check(fit, b.show(("the operands of " + op->getName().getStringRef() +
                       " do not fit")
                          .str(),
                      shapes));
}

static void checkStructured(ExtentBuilder &b, linalg::LinalgOp op) {
  SmallVector<Extents, 0> shapes;
  SmallVector<std::pair<AffineExpr, Value>> subscripts;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<RankedTensorType, MemRefType>(operand.get().getType()))
      continue;
    shapes.push_back(b.getSizes(operand.get()));
    for (auto [subscript, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   shapes.back().items))
      subscripts.emplace_back(subscript, size);
  }

  // A loop takes its extent from the first size that it alone indexes.
  Value fit = b.flag(true);
  SmallVector<Value> extents(op.getNumLoops());
  for (auto [subscript, size] : subscripts) {
    auto loop = dyn_cast<AffineDimExpr>(subscript);
    if (!loop)
      continue;
    Value &extent = extents[loop.getPosition()];
    extent = extent ? extent : size;
    fit = b.both(b.equal(extent, size), fit);
  }
  if (llvm::is_contained(extents, nullptr))
    return;

  // Any other subscript must be inside at the first and at the last iteration.
  Value isEmpty = b.flag(false), isInside = b.flag(true);
  SmallVector<OpFoldResult> first(extents.size(), b.getIndexAttr(0)), last;
  for (Value extent : extents) {
    isEmpty = b.either(b.equal(extent, b.index(0)), isEmpty);
    last.push_back(b.sub(extent, b.index(1)));
  }
  for (auto [subscript, size] : subscripts) {
    if (isa<AffineDimExpr>(subscript))
      continue;
    for (ArrayRef<OpFoldResult> corner : {ArrayRef(first), ArrayRef(last)}) {
      OpFoldResult index = affine::makeComposedFoldedAffineApply(
          b, b.getLoc(), AffineMap::get(extents.size(), 0, subscript), corner);
      Value position = getValueOrCreateConstantIndexOp(b, b.getLoc(), index);
      isInside = b.both(b.isInside(position, size), isInside);
    }
  }
  checkOperands(b, op, b.both(fit, b.either(isEmpty, isInside)), shapes);
}

static void checkSameShapes(ExtentBuilder &b, Operation *op) {
  SmallVector<Extents, 0> shapes;
  Value fit = b.flag(true);
  for (Value operand : op->getOperands()) {
    if (!isa<TensorType, BaseMemRefType>(operand.getType()))
      continue;
    shapes.push_back(b.getSizes(operand));
    fit = b.both(b.areEqual(shapes.front(), shapes.back()), fit);
  }
  checkOperands(b, op, fit, shapes);
}

static void checkCast(ExtentBuilder &b, Operation *op) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (!type.hasRank())
    return;
  Extents sizes = b.getSizes(op->getOperand(0));
  Value fit = b.equal(sizes.rank, b.index(type.getRank()));
  for (int64_t i : llvm::seq(type.getRank()))
    if (!type.isDynamicDim(i))
      fit = b.both(
          b.equal(b.atOr(sizes, b.index(i), 0), b.index(type.getDimSize(i))),
          fit);
  std::string summary = "a shape does not fit ";
  llvm::raw_string_ostream(summary) << type;
  b.check(fit, b.show(summary, sizes));
}

namespace {
struct CheckOperandSizes
    : tir::impl::CheckOperandSizesPassBase<CheckOperandSizes> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<affine::AffineDialect>();
  }

  void runOnOperation() override {
    ExtentBuilder builder(getOperation());
    getOperation().walk([&](Operation *op) {
      if (llvm::none_of(op->getOperandTypes(), isDynamic) ||
          !op->getParentOfType<FunctionOpInterface>())
        return;
      builder.moveTo(op);
      if (auto structured = dyn_cast<linalg::LinalgOp>(op))
        checkStructured(builder, structured);
      else if (isa<tensor::CastOp, memref::CastOp>(op))
        checkCast(builder, op);
      else if (isa<memref::CopyOp>(op) || isElementwise(op))
        checkSameShapes(builder, op);
    });
    builder.eraseUnused(getOperation());
  }
};
} // namespace
