//===- CheckOperandSizes.cpp - Sizes that ops take on trust ---------------===//

#include "tir/Dialect/Shape/Transforms/Passes.h"

#include "ExtentBuilder.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringExtras.h"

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
  SmallVector<std::string> names;
  for (Value operand : op->getOperands())
    if (isa<BlockArgument>(operand) && isa<ShapedType>(operand.getType()) &&
        isa<FunctionOpInterface>(operand.getParentBlock()->getParentOp()))
      names.push_back(getBufferName(operand));
  std::string start =
      names.empty() ? "" : "with " + llvm::join(names, ", ") + " as given, ";
  b.check(fit, b.show((start + "the operands of " +
                       op->getName().getStringRef() + " do not fit")
                          .str(),
                      shapes));
}

/// Whether the one result of `map` gets less as `loop` goes on.
static bool falls(AffineMap map, unsigned loop) {
  SmallVector<int64_t> start(map.getNumDims()), later = start;
  later[loop] = 1 << 20;
  return map.compose(later)[0] < map.compose(start)[0];
}

static void checkStructured(ExtentBuilder &b, IndexingMapOpInterface op) {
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
  SmallVector<Value> extents(op.getLoopsToShapesMap().getNumDims());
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

  // Any other subscript must be inside where it is least and greatest.
  Value isEmpty = b.flag(false), isInside = b.flag(true);
  for (Value extent : extents)
    isEmpty = b.either(b.equal(extent, b.index(0)), isEmpty);
  for (auto [subscript, size] : subscripts) {
    if (isa<AffineDimExpr>(subscript))
      continue;
    AffineMap map = AffineMap::get(extents.size(), 0, subscript);
    for (bool isGreatest : {false, true}) {
      SmallVector<OpFoldResult> corner;
      for (auto [loop, extent] : llvm::enumerate(extents))
        corner.push_back(falls(map, loop) == isGreatest
                             ? b.index(0)
                             : b.sub(extent, b.index(1)));
      OpFoldResult index =
          affine::makeComposedFoldedAffineApply(b, b.getLoc(), map, corner);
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

static Value toValue(ExtentBuilder &b, OpFoldResult part) {
  std::optional<int64_t> constant = getConstantIntValue(part);
  return constant ? b.index(*constant) : cast<Value>(part);
}

static void checkSlice(ExtentBuilder &b, OffsetSizeAndStrideOpInterface op) {
  auto insert = dyn_cast<tensor::InsertSliceOp>(op.getOperation());
  Extents whole = b.getSizes(insert ? insert.getDest() : op->getOperand(0));
  SmallVector<Value> offsets, sizes, dynamicSizes;
  Value fit = b.flag(true);
  for (auto [offset, size, stride, limit] :
       llvm::zip_equal(op.getMixedOffsets(), op.getMixedSizes(),
                       op.getMixedStrides(), whole.items)) {
    Value first = offsets.emplace_back(toValue(b, offset));
    Value count = sizes.emplace_back(toValue(b, size));
    Value last = b.add(first, b.make<arith::MulIOp>(b.sub(count, b.index(1)),
                                                    toValue(b, stride)));
    Value isInside =
        b.both(b.less(b.index(0), count),
               b.both(b.isInside(first, limit), b.isInside(last, limit)));
    fit = b.both(b.either(b.equal(count, b.index(0)), isInside), fit);
    if (isa<Value>(size))
      dynamicSizes.push_back(count);
  }
  b.check(fit, {"a slice is out of bounds",
                "{} at {} of {}",
                {b.list(sizes), b.list(offsets), whole}});
  if (!insert)
    return;
  Extents source = b.getSizes(insert.getSource());
  RankedTensorType type = insert.getSourceType();
  fit = b.flag(true);
  if (type.getNumDynamicDims() == dynamicSizes.size())
    for (auto [dim, size] : llvm::enumerate(source.items))
      if (type.isDynamicDim(dim))
        fit = b.both(b.equal(size, dynamicSizes[type.getDynamicDimIndex(dim)]),
                     fit);
  checkOperands(b, op, fit, {source, b.list(sizes)});
}

static void checkConcat(ExtentBuilder &b, tensor::ConcatOp op) {
  SmallVector<Extents, 0> shapes;
  Value fit = b.flag(true), total = b.index(0);
  for (Value input : op.getInputs()) {
    shapes.push_back(b.getSizes(input));
    for (auto [dim, size] : llvm::enumerate(shapes.back().items))
      if (dim == op.getDim())
        total = b.add(total, size);
      else
        fit = b.both(b.equal(size, shapes.front().items[dim]), fit);
  }
  for (auto [dim, size] : llvm::enumerate(op.getType().getShape()))
    if (ShapedType::isStatic(size))
      fit =
          b.both(b.equal(dim == op.getDim() ? total : shapes.front().items[dim],
                         b.index(size)),
                 fit);
  checkOperands(b, op, fit, shapes);
}

/// The product of `extents` from `begin` up to `end`.
static Value multiply(ExtentBuilder &b, const Extents &extents, Value begin,
                      Value end) {
  return b.fold(b.sub(end, begin), b.index(1),
                [&](Value i, ValueRange before) -> ExtentBuilder::Values {
                  return {b.make<arith::MulIOp>(
                      before[0], b.at(extents, b.add(i, begin)))};
                })[0];
}

static void checkReshape(ExtentBuilder &b, Operation *op) {
  Extents from = b.getSizes(op->getOperand(0)), to;
  Value zero = b.index(0), fit = b.flag(true);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    to = b.list(llvm::map_to_vector(
        expand.getMixedOutputShape(),
        [&](OpFoldResult size) { return toValue(b, size); }));
    for (auto [size, group] :
         llvm::zip(from.items, expand.getReassociationIndices()))
      fit = b.both(b.equal(size, multiply(b, to, b.index(group.front()),
                                          b.index(group.back() + 1))),
                   fit);
  } else {
    Value list = op->getOperand(1);
    to = b.generate(b.getSizes(list).items[0], [&](Value i) {
      Value size = b.make<tensor::ExtractOp>(list, i);
      return size.getType().isIndex()
                 ? size
                 : b.make<arith::IndexCastOp>(b.getIndexType(), size);
    });
    fit = b.equal(multiply(b, from, zero, from.rank),
                  multiply(b, to, zero, to.rank));
  }
  b.check(b.both(fit, b.areNonNegative(to)),
          {"a tensor cannot be reshaped", "{} to {}", {from, to}});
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
      if (!op->getParentOfType<FunctionOpInterface>())
        return;
      builder.moveTo(op);
      if (isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op))
        checkSlice(builder, cast<OffsetSizeAndStrideOpInterface>(op));
      else if (isa<tensor::ReshapeOp, tensor::ExpandShapeOp>(op))
        checkReshape(builder, op);
      else if (llvm::none_of(op->getOperandTypes(), isDynamic))
        return;
      else if (auto concat = dyn_cast<tensor::ConcatOp>(op))
        checkConcat(builder, concat);
      else if (auto structured = dyn_cast<IndexingMapOpInterface>(op);
               structured && isa<DestinationStyleOpInterface>(op))
        checkStructured(builder, structured);
      else if (isa<tensor::CastOp, memref::CastOp>(op))
        checkCast(builder, op);
      else if (isa<memref::CopyOp, linalg::SoftmaxOp,
                   bufferization::MaterializeInDestinationOp>(op) ||
               op->hasTrait<OpTrait::SameOperandsShape>() || isElementwise(op))
        checkSameShapes(builder, op);
    });
    builder.eraseUnused(getOperation());
  }
};
} // namespace
