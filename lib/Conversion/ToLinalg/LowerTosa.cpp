//===- LowerTosa.cpp - TOSA as linalg on tensors --------------------------===//
//
// This applies upstream's patterns to one op at a time. Its passes would also
// fold the other ops of the program, and could not say why one op is left.
//
//===----------------------------------------------------------------------===//

#include "tir/Conversion/Passes.h"

#include "Quant.h"
#include "Rewriting.h"
#include "Tosa.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Index/IR/IndexDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Rewrite/PatternApplicator.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tir/Graph/Graph.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERTOSAPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static bool isTosa(Operation *op) {
  return isa_and_nonnull<tosa::TosaDialect>(op->getDialect());
}

static bool hasOpenShape(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && !tensor.hasStaticShape();
}

static bool isConvolution(Operation *op) {
  return isa<tosa::Conv2DOp, tosa::Conv3DOp, tosa::DepthwiseConv2DOp,
             tosa::TransposeConv2DOp>(op);
}

/// The operands of `op` that upstream needs to be constant.
static ValueRange getConstantZeroPoints(Operation *op) {
  return isConvolution(op) || isa<tosa::AvgPool2dOp, tosa::MatMulOp>(op)
             ? op->getOperands().take_back(2)
             : ValueRange();
}

/// Whether upstream can convert `op` with the dynamic sizes that it has.
static LogicalResult checkDynamicSizes(Operation *op) {
  auto hasOpenSize = [](Value tensor) {
    return ShapedType::isDynamicShape(
        cast<ShapedType>(tensor.getType()).getShape().drop_front());
  };
  if (isConvolution(op) && (hasOpenShape(op->getOperand(1).getType()) ||
                            hasOpenShape(op->getOperand(2).getType())))
    return refuseTosa(op) << "give its weights and its bias static sizes";
  if (isa<tosa::AvgPool2dOp, tosa::ResizeOp, tosa::TransposeConv2DOp>(op) &&
      (hasOpenSize(op->getOperand(0)) || hasOpenSize(op->getResult(0))))
    return refuseTosa(op) << "only its batch may be dynamic; give it a static "
                             "height, width and number of channels";
  if (auto variable = dyn_cast<tosa::VariableOp>(op);
      variable && hasOpenShape(tosa::getVariableType(variable)))
    return refuseTosa(op) << "give it static sizes";
  return success();
}

/// Refuses what upstream would leave, or crash on.
static LogicalResult checkConvertible(Operation *op) {
  if (auto custom = dyn_cast<tosa::CustomOp>(op))
    return refuseTosa(op) << "only its maker knows what '"
                          << custom.getOperatorName()
                          << "' means; put other ops in its place, or a call";
  if (isa<tosa::CastFromBlockScaledOp, tosa::CastToBlockScaledOp,
          tosa::MatmulTBlockScaledOp>(op))
    return refuseTosa(op) << "block-scaled types are not supported; export the "
                             "model in f32, f16, bf16 or int8";
  if (isa<tosa::DimOp>(op))
    return refuseTosa(op)
           << "TOSA needs each shape to be known when compiling, and this size "
              "is dynamic; make it static, or use -1 in a tosa.reshape";
  if (op->hasTrait<OpTrait::tosa::TosaShapeOperator>())
    return refuseTosa(op) << "it has no value for these operands";
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<UnrankedTensorType>) ||
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<UnrankedTensorType>))
    return refuseTosa(op)
           << "the rank of one of its tensors cannot be inferred; "
              "give the function's arguments ranked types";
  for (Value point : getConstantZeroPoints(op)) {
    if (auto sign = point.getDefiningOp<UnrealizedConversionCastOp>())
      point = sign.getOperand(0);
    if (DenseElementsAttr known; !matchPattern(point, m_Constant(&known)))
      return refuseTosa(op) << "make each of its zero points a tosa.const";
  }
  return checkDynamicSizes(op);
}

/// Applies the pattern that matches `op`, and nothing else.
static LogicalResult rewriteOnce(Operation *op,
                                 const FrozenRewritePatternSet &patterns) {
  PatternApplicator applicator(patterns);
  applicator.applyDefaultCostModel();
  PatternRewriter rewriter(op->getContext());
  return applicator.matchAndRewrite(op, rewriter);
}

namespace {
class TosaConverter {
public:
  explicit TosaConverter(MLIRContext *context) {
    types.addConversion([](Type type) { return type; });
    RewritePatternSet first(context), second(context);
    tosa::populateTosaToSCFConversionPatterns(&first);
    tosa::populateTosaDecomposeTransposeConv(context, first);
    tosa::populateTosaToLinalgNamedConversionPatterns(types, &second, {});
    tosa::populateTosaToLinalgConversionPatterns(types, &second);
    tosa::populateTosaToTensorConversionPatterns(types, &second);
    tosa::populateTosaToArithConversionPatterns(&second);
    tosa::populateTosaRescaleToArithConversionPatterns(&second);
    rewrites = std::move(first);
    conversions = std::move(second);
  }

  LogicalResult convertAll(Operation *root) {
    // First, since their regions hold other ops.
    for (Operation *op : findOpsOf("tosa", root))
      if (isa<tosa::IfOp, tosa::WhileOp>(op) &&
          failed(rewriteOnce(op, rewrites)))
        return refuseTosa(op) << "upstream has no conversion for this form";
    // A transposed convolution leaves more TOSA.
    for (int round = 0; round < 2; ++round) {
      SmallVector<Operation *> ops = findOpsOf("tosa", root);
      // A pattern may erase these.
      llvm::erase_if(ops, llvm::IsaPred<tosa::ConstShapeOp>);
      for (Operation *op : ops)
        if (failed(convert(op)))
          return failure();
    }
    dropNeedlessBroadcasts(broadcasts);
    return success();
  }

private:
  LogicalResult convert(Operation *op) {
    if (failed(checkConvertible(op)))
      return failure();
    if (convertTosaDirectly(op))
      return success();
    if (failed(legalizeTosaIntegers(op)))
      return failure();
    prepareTosa(op);
    if (isa<tosa::TransposeConv2DOp>(op) &&
        succeeded(rewriteOnce(op, rewrites)))
      return success();

    OperationName name = op->getName();
    DictionaryAttr attributes = op->getAttrDictionary();
    auto made = convertAlone(op, conversions, [](Operation *other) {
      return !isTosa(other) || isa<tosa::ConstShapeOp>(other);
    });
    if (failed(made))
      return refuseTosa(op)
             << "upstream has no conversion for it with the type "
             << FunctionType::get(op->getContext(), op->getOperandTypes(),
                                  op->getResultTypes())
             << " and these attributes; use static sizes, and types that "
                "TOSA's "
                "specification lists for it";
    llvm::copy_if(*made, std::back_inserter(broadcasts),
                  llvm::IsaPred<scf::IfOp>);
    mendConvertedTosa(name, attributes, *made);
    return success();
  }

  TypeConverter types;
  FrozenRewritePatternSet rewrites, conversions;
  SmallVector<Operation *> broadcasts;
};

struct LowerTosa : tir::impl::LowerTosaPassBase<LowerTosa> {
  /// A shape may come from a size, and a size from a shape.
  LogicalResult inferShapes(func::FuncOp function) {
    evaluateTosaShapes(function);
    if (llvm::none_of(findOpsOf("tosa", function), [](Operation *op) {
          return llvm::any_of(op->getResultTypes(), hasOpenShape);
        }))
      return success();
    OpPassManager inference(func::FuncOp::getOperationName());
    inference.addPass(tosa::createTosaInferShapesPass());
    do {
      if (failed(runPipeline(inference, function)))
        return failure();
    } while (evaluateTosaShapes(function));
    return success();
  }

  LogicalResult lower(ModuleOp module) {
    SetVector<Operation *> owners;
    for (Operation *op : findOpsOf("tosa", module))
      if (auto function = op->getParentOfType<func::FuncOp>())
        owners.insert(function);
    for (Operation *function : owners)
      if (failed(inferShapes(cast<func::FuncOp>(function))))
        return failure();
    // Here, since TOSA's verifiers may not take the types that this leaves.
    if (failed(lowerQuant(module)) ||
        failed(TosaConverter(&getContext()).convertAll(module)))
      return failure();
    // Shapes, zero points and the like.
    for (Operation *function : owners)
      function->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isa<arith::ConstantOp, arith::TruncIOp, tosa::ConstShapeOp,
                UnrealizedConversionCastOp>(op) &&
            op->use_empty())
          op->erase();
      });
    return success();
  }

  void runOnOperation() override {
    if (findOpsOf("tosa", getOperation()).empty())
      return markAllAnalysesPreserved();
    if (failed(lower(getOperation())))
      signalPassFailure();
  }
};
} // namespace
