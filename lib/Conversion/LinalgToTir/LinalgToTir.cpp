//===- LinalgToTir.cpp - Structured ops as blocks -------------------------===//

#include "tir/Conversion/Passes.h"

#include "Conversion/TensorToMemRef/Fusible.h"
#include "Dialect/Tir/Analysis/Definitions.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Stages.h"
#include "EqualSizes.h"
#include "WidenSums.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CONVERTLINALGTOTIRPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static bool isImportable(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer ? isElementType(buffer.getElementType())
                : !isa<ShapedType>(type);
}

/// Replaces `op` by four generics, as upstream does on tensors.
static void decompose(linalg::SoftmaxOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto type = cast<MemRefType>(op.getInput().getType());
  auto element = cast<FloatType>(getSumType(type.getElementType()));
  auto dim = static_cast<int64_t>(op.getDimension());
  AffineMap all = b.getMultiDimIdentityMap(type.getRank());
  AffineMap rows = all.dropResult(dim);

  auto allocate = [&](AffineMap map) -> Value {
    auto [shape, sizes] =
        decomposeMixedValues(applyPermutationMap<OpFoldResult>(
            map, memref::getMixedSizes(b, op.getLoc(), op.getInput())));
    return memref::AllocOp::create(b, MemRefType::get(shape, element), sizes);
  };
  auto start = [&](const APFloat &value) {
    Value buffer = allocate(rows);
    linalg::FillOp::create(
        b, Value(arith::ConstantFloatOp::create(b, element, value)), buffer);
    return buffer;
  };
  auto compute = [&](StringRef name, ValueRange inputs, Value output,
                     ArrayRef<AffineMap> maps,
                     function_ref<Value(ValueRange)> body) {
    SmallVector kinds(type.getRank(), utils::IteratorType::parallel);
    if (maps.back() == rows)
      kinds[dim] = utils::IteratorType::reduction;
    auto generic = linalg::GenericOp::create(
        b, inputs, output, maps, kinds,
        [&](OpBuilder &, Location, ValueRange values) {
          SmallVector<Value> wide(values);
          for (Value &value : MutableArrayRef(wide).take_front(inputs.size()))
            value = convertFloat(b, value, element);
          linalg::YieldOp::create(
              b, convertFloat(b, body(wide), values.back().getType()));
        });
    generic->setAttr(kNameAttr, b.getStringAttr(name));
  };

  const llvm::fltSemantics &semantics = element.getFloatSemantics();
  Value input = op.getInput(), powers = allocate(all);
  Value most = start(APFloat::getInf(semantics, /*Negative=*/true));
  // A NaN need not win here: it gets to the sum anyway.
  compute("softmax_max", input, most, {all, rows}, [&](ValueRange x) {
    return arith::MaxNumFOp::create(b, x[1], x[0]);
  });
  compute("softmax_exp", {input, most}, powers, {all, rows, all},
          [&](ValueRange x) {
            return math::ExpOp::create(b, arith::SubFOp::create(b, x[0], x[1]));
          });
  Value sum = start(APFloat::getZero(semantics));
  compute("softmax_sum", powers, sum, {all, rows},
          [&](ValueRange x) { return arith::AddFOp::create(b, x[1], x[0]); });
  compute("softmax", {powers, sum}, op.getOutput(), {all, rows, all},
          [&](ValueRange x) { return arith::DivFOp::create(b, x[0], x[1]); });
  for (Value buffer : {powers, most, sum})
    memref::DeallocOp::create(b, buffer);
  op.erase();
}

namespace {
class Importer {
public:
  explicit Importer(func::FuncOp function) : sizes(function) {
    function.walk([&](BlockOp block) { taken.insert(block.getBlockName()); });
  }

  /// Returns whether `op` was replaced.
  bool import(linalg::LinalgOp op) {
    SmallVector<SmallVector<IndexExpr, 0>, 0> candidates = getLoopSizes(op);
    if (!llvm::all_of(op->getOperandTypes(), isImportable) ||
        llvm::any_of(candidates, [](auto &each) { return each.empty(); }) ||
        llvm::any_of(op.getIndexingMapsArray(),
                     [](AffineMap map) { return map.getNumSymbols() != 0; }))
      return false;

    OpBuilder builder(op);
    SmallVector<Iterator> iterators;
    for (auto [dim, kind] : llvm::enumerate(op.getIteratorTypesArray())) {
      const IndexExpr *fixed =
          llvm::find_if(candidates[dim], std::mem_fn(&IndexExpr::asConstant));
      IndexExpr extent = toStorable(sizes.rename(fixed == candidates[dim].end()
                                                     ? candidates[dim].front()
                                                     : *fixed),
                                    op);
      iterators.push_back({"v" + std::to_string(dim),
                           kind == utils::IteratorType::reduction, extent, 0});
    }
    for (auto [dim, iterator] : llvm::enumerate(iterators)) {
      auto loop = ForOp::create(builder, op.getLoc(), "d" + std::to_string(dim),
                                iterator.extent);
      iterator.binding = IndexExpr(loop.getInductionVar());
      builder.setInsertionPointToStart(loop.getBody());
    }
    auto block = BlockOp::create(builder, op.getLoc(), makeName(op), iterators);
    fill(block, op);
    op.erase();
    return true;
  }

private:
  std::string makeName(Operation *op) {
    auto given = op->getAttrOfType<StringAttr>(kNameAttr);
    StringRef stem = given ? given.getValue() : op->getName().stripDialect();
    std::string name = stem.str();
    while (!taken.insert(name).second)
      name = (stem + "_" + Twine(++counts[stem])).str();
    return name;
  }

  void fill(BlockOp block, linalg::LinalgOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), block.getBody()->getTerminator());
    ValueRange variables = block.getBody()->getArguments();
    auto getElement = [&](OpOperand &operand) {
      return fromAffineMap(op.getMatchingIndexingMap(&operand), variables);
    };
    IRMapping mapping;
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
      if (BlockArgument value = op.getMatchingBlockArgument(operand);
          !value.use_empty())
        mapping.map(
            value, isa<MemRefType>(operand->get().getType())
                       ? LoadOp::create(b, operand->get(), getElement(*operand))
                       : operand->get());
    for (Operation &inner : op.getBlock()->without_terminator())
      b.clone(inner, mapping);
    for (OpOperand &output : op.getDpsInitsMutable()) {
      StoreOp::create(
          b, mapping.lookupOrDefault(op.getMatchingYieldValue(&output)->get()),
          output.get(), getElement(output));
      if (auto alloc = output.get().getDefiningOp<AllocBufferOp>();
          alloc && (alloc.getBufferName().empty() ||
                    llvm::is_contained(block.getReduces(), true)))
        alloc.setBufferName(block.getBlockName());
    }

    block.walk([&](linalg::IndexOp index) {
      if (index->getParentOfType<linalg::LinalgOp>())
        return;
      index.replaceAllUsesWith(variables[index.getDim()]);
      index.erase();
    });
    block.getBody()->walk([&](Operation *inner) { adopt(inner); });
    tidyBlock(block);
  }

  /// Gives a load or an index computation its form in tir, with the sizes in it
  /// renamed.
  void adopt(Operation *op) {
    IRRewriter rewriter(op);
    auto rename = [&](const IndexExpr &expr) {
      IndexExpr renamed = sizes.rename(resolveSubscript(expr, op->getBlock()));
      return renamed.isValid() ? toStorable(renamed, op) : expr;
    };
    if (auto load = dyn_cast<memref::LoadOp>(op);
        load && isElementType(load.getType()))
      rewriter.replaceOpWithNewOp<LoadOp>(
          op, load.getMemRef(), llvm::map_to_vector(getSubscripts(op), rename));
    else if (isa<affine::AffineApplyOp, IndexOp>(op))
      if (IndexExpr expr = *getDefinition(op->getResult(0), nullptr);
          expr.isValid())
        rewriter.replaceOpWithNewOp<IndexOp>(op, rename(expr));
  }

  EqualSizes sizes;
  llvm::StringSet<> taken;
  llvm::StringMap<unsigned> counts;
};
} // namespace

static void importFunction(func::FuncOp function) {
  function.walk([](linalg::SoftmaxOp op) {
    if (llvm::all_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>) &&
        isa<FloatType>(getElementTypeOrSelf(op.getInput())))
      decompose(op);
  });
  if (!function.walk([](linalg::LinalgOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    return;

  function.walk([](memref::CopyOp copy) {
    IRRewriter rewriter(copy);
    if (llvm::all_of(copy->getOperandTypes(), isImportable))
      rewriter.replaceOpWithNewOp<linalg::CopyOp>(copy, copy.getSource(),
                                                  copy.getTarget());
  });
  scopeTemporaries(function);

  Importer importer(function);
  bool hasBlocks = false;
  function.walk([&](linalg::LinalgOp op) { hasBlocks |= importer.import(op); });
  function.walk([](AllocBufferOp alloc) {
    if (alloc.getBufferName().empty())
      alloc.setBufferName("tensor");
  });
  for (Block *block : getFusibleBlocks(function))
    foldInits(block, /*mayBeEmpty=*/true);
  if (hasBlocks)
    function->setAttr(kAutoScheduleAttr, UnitAttr::get(function.getContext()));
}

namespace {
struct ConvertLinalgToTir
    : tir::impl::ConvertLinalgToTirPassBase<ConvertLinalgToTir> {
  static OpPassManager getBufferization() {
    OpPassManager pm(ModuleOp::getOperationName());
    pm.addPass(createBufferizePass({/*fusible=*/true}));
    return pm;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<math::MathDialect, TirDialect>();
    getBufferization().getDependentDialects(registry);
  }

  void runOnOperation() override {
    // On tensors, where the sums and their rounding each get a buffer.
    widenSums(getOperation());
    OpPassManager bufferization = getBufferization();
    if (failed(runPipeline(bufferization, getOperation())))
      return signalPassFailure();
    llvm::for_each(getOperation().getOps<func::FuncOp>(), importFunction);
  }
};
} // namespace
