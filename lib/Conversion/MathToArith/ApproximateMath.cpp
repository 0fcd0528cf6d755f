//===- ApproximateMath.cpp - Math functions without calls -----------------===//

#include "tir/Conversion/Passes.h"

#include "Dialect/Tir/Utils/Remarks.h"
#include "Functions.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::tir {
#define GEN_PASS_DEF_APPROXIMATEMATHPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using formula::Quantity;

namespace {
/// An op that would call libm, and its formula.
struct MathFunction {
  StringLiteral name;
  Quantity (*unary)(Quantity);
  Quantity (*binary)(Quantity, Quantity) = nullptr;
};
} // namespace

static constexpr MathFunction kMathFunctions[] = {
    {"arith.remf", nullptr, formula::remainder},
    {"math.acos", formula::acos},
    {"math.acosh", formula::acosh},
    {"math.asin", formula::asin},
    {"math.asinh", formula::asinh},
    {"math.atan", formula::atan},
    {"math.atan2", nullptr, formula::atan2},
    {"math.atanh", formula::atanh},
    {"math.cbrt", formula::cbrt},
    {"math.cos", formula::cos},
    {"math.cosh", formula::cosh},
    {"math.erf", formula::erf},
    {"math.erfc", formula::erfc},
    {"math.exp", formula::exp},
    {"math.exp2", formula::exp2},
    {"math.expm1", formula::expm1},
    {"math.log", formula::log},
    {"math.log10", formula::log10},
    {"math.log1p", formula::log1p},
    {"math.log2", formula::log2},
    {"math.powf", nullptr, formula::pow},
    {"math.sin", formula::sin},
    {"math.sinh", formula::sinh},
    {"math.tan", formula::tan},
    {"math.tanh", formula::tanh}};

static bool hasFormula(Operation *op) {
  Type type = op->getResult(0).getType(), element = getElementTypeOrSelf(type);
  return isa<FloatType, VectorType>(type) &&
         !op->hasAttr(formula::kExactMark) &&
         (element.isF32() || (element.isF64() && !isa<arith::RemFOp>(op)));
}

namespace {
struct UseFormula : RewritePattern {
  UseFormula(MLIRContext *context, const MathFunction &function)
      : RewritePattern(function.name, /*benefit=*/1, context),
        function(function) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!hasFormula(op))
      return rewriter.notifyMatchFailure(op, "no formula for this type");
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Quantity x(b, op->getOperand(0));
    Quantity result = function.unary
                          ? function.unary(x)
                          : function.binary(x, {b, op->getOperand(1)});
    rewriter.replaceOp(op, result.getValue());
    return success();
  }

  const MathFunction &function;
};
} // namespace

void tir::populateApproximateMathPatterns(RewritePatternSet &patterns) {
  // Upstream's is for f32, where it is the faster.
  populateMathPolynomialApproximationPatterns(
      patterns, [](StringRef name) { return name == "math.tanh"; },
      /*benefit=*/2);
  for (const MathFunction &function : kMathFunctions)
    patterns.add<UseFormula>(patterns.getContext(), function);
}

namespace {
struct ApproximateMath : tir::impl::ApproximateMathPassBase<ApproximateMath> {
  void runOnOperation() override {
    DenseSet<OperationName> names;
    for (const MathFunction &function : kMathFunctions)
      names.insert(OperationName(function.name, &getContext()));
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (names.contains(op->getName()))
        ops.push_back(op);
    });
    if (ops.empty())
      return;
    FailureOr<Cpu> cpu = Cpu::of(getOperation());
    if (failed(cpu))
      return signalPassFailure();

    Reporter reporter(&getContext(), kVectorRemarks);
    llvm::erase_if(ops, [&](Operation *op) {
      // Without that, each step of a polynomial would be a call of its own.
      if (cpu->hasFusedMultiplyAdd && hasFormula(op))
        return false;
      if (auto type = dyn_cast<VectorType>(op->getResult(0).getType());
          type && reporter)
        reporter.missed("LibmCall", op,
                        refuse(op)
                            << "on " << type.getElementType()
                            << " stays scalar: it calls libm for each lane");
      return true;
    });
    RewritePatternSet patterns(&getContext());
    populateApproximateMathPatterns(patterns);
    (void)applyOpPatternsGreedily(
        ops, std::move(patterns),
        GreedyRewriteConfig()
            .setStrictness(GreedyRewriteStrictness::ExistingOps)
            .enableFolding(false));
  }
};
} // namespace
