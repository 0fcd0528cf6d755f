//===- ApproximateMath.cpp - Math functions without calls -----------------===//

#include "tir/Conversion/Passes.h"

#include "Dialect/Tir/Utils/Remarks.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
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
using Relation = arith::CmpFPredicate;

namespace {
/// Writes arithmetic in the type of an op, just before it.
class Formula {
public:
  Formula(Operation *op, PatternRewriter &rewriter)
      : b(op->getLoc(), rewriter), type(op->getResult(0).getType()) {}

  /// The same in another type of element.
  Formula in(Type element) const {
    Formula other = *this;
    auto vector = dyn_cast<VectorType>(type);
    other.type = vector ? Type(vector.clone(element)) : element;
    return other;
  }

  Value number(double value) {
    TypedAttr attribute = b.getFloatAttr(getElementTypeOrSelf(type), value);
    if (auto vector = dyn_cast<VectorType>(type))
      attribute = SplatElementsAttr::get(vector, attribute);
    return arith::ConstantOp::create(b, attribute);
  }

  Value times(Value lhs, Value rhs) {
    return arith::MulFOp::create(b, lhs, rhs);
  }

  Value test(Value x, Relation relation, float bound) {
    return arith::CmpFOp::create(b, relation, x, number(bound));
  }

  Value choose(Value condition, Value first, Value second) {
    return arith::SelectOp::create(b, condition, first, second);
  }

  /// A NaN stays one.
  Value clamp(Value x, float least, float most) {
    x = choose(test(x, Relation::OGT, most), number(most), x);
    return choose(test(x, Relation::OLT, least), number(least), x);
  }

  /// 2 to the power of the whole number `n`: 0 for -127, infinity for 128.
  Value powerOfTwo(Value n) {
    Type bits = b.getI32Type();
    TypedAttr places = b.getI32IntegerAttr(23);
    if (auto vector = dyn_cast<VectorType>(type)) {
      bits = vector.clone(bits);
      places = SplatElementsAttr::get(cast<VectorType>(bits), places);
    }
    // The sum has the biased exponent in its last places.
    Value sum = arith::AddFOp::create(b, n, number(0x1p23F + 127));
    return arith::BitcastOp::create(
        b, type,
        arith::ShLIOp::create(b, arith::BitcastOp::create(b, bits, sum),
                              arith::ConstantOp::create(b, places)));
  }

  /// The highest coefficient comes first.
  Value polynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = number(coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = math::FmaOp::create(b, sum, x, number(coefficient));
    return sum;
  }

  ImplicitLocOpBuilder b;
  Type type;
};
} // namespace

static bool isSingle(Operation *op) {
  Type type = op->getResult(0).getType();
  return getElementTypeOrSelf(type).isF32() && isa<FloatType, VectorType>(type);
}

/// Takes a quarter fewer instructions than upstream's: with n rounded down, the
/// range of the exponent field is that of the result.
static LogicalResult expandExp(math::ExpOp op, PatternRewriter &rewriter) {
  if (!isSingle(op))
    return rewriter.notifyMatchFailure(op, "not f32");
  Formula f(op, rewriter);
  Value x = f.clamp(op.getOperand(), -87.5F, 89);
  Value n =
      math::FloorOp::create(f.b, f.times(x, f.number(llvm::numbers::log2ef)));
  // The logarithm of 2, in two parts.
  for (float part : {0.693359375F, -2.12194440e-4F})
    x = math::FmaOp::create(f.b, n, f.number(-part), x);
  Value rest = f.polynomial(x, {0.0116694812F, 0.0390624814F, 0.167554989F,
                                0.499870807F, 1.00000596F, 1});
  rewriter.replaceOp(op, f.times(rest, f.powerOfTwo(n)));
  return success();
}

/// Upstream picks among three fractions for each lane, which takes twice as
/// long. This one is a minimax fit of erf(x) / x, in x * x, up to x = 3.92.
static LogicalResult expandErf(math::ErfOp op, PatternRewriter &rewriter) {
  if (!isSingle(op))
    return rewriter.notifyMatchFailure(op, "not f32");
  Formula f(op, rewriter);
  Value x = f.clamp(op.getOperand(), -4, 4), square = f.times(x, x);
  Value above =
      f.polynomial(square, {2.05008314e-06F, 0.000284883921F, 0.00376565941F,
                            0.0527488552F, 0.190407425F, 1.12837911F});
  Value below =
      f.polynomial(square, {3.80917336e-05F, 0.00116254634F, 0.0149693014F,
                            0.114109509F, 0.502076924F, 1});
  rewriter.replaceOp(
      op, f.clamp(arith::DivFOp::create(f.b, f.times(x, above), below), -1, 1));
  return success();
}

static constexpr StringLiteral kExactMark = "tir.exact";

static bool isOpenVector(Operation *op) {
  auto type = dyn_cast<VectorType>(op->getResult(0).getType());
  return isSingle(op) && type && type.getRank() == 1 &&
         !op->hasAttr(kExactMark);
}

/// Replaces `op` by `result`, except in the lanes of `isHard`.
static void replaceUnless(Value isHard, Operation *op, Value result,
                          PatternRewriter &rewriter) {
  Value hasHard = vector::ReductionOp::create(
      rewriter, op->getLoc(), vector::CombiningKind::OR, isHard);
  rewriter.replaceOpWithNewOp<scf::IfOp>(
      op, hasHard,
      [&](OpBuilder &b, Location loc) {
        Operation *exact = b.clone(*op);
        exact->setAttr(kExactMark, b.getUnitAttr());
        Value mixed = arith::SelectOp::create(b, loc, isHard,
                                              exact->getResult(0), result);
        scf::YieldOp::create(b, loc, mixed);
      },
      [&](OpBuilder &b, Location loc) {
        scf::YieldOp::create(b, loc, result);
      });
}

/// Upstream takes the quarter turns off in f32, which leaves no right digit
/// near a root. Here that is done in f64, and Taylor's series do the rest.
template <typename OpTy>
static LogicalResult expandCircular(OpTy op, PatternRewriter &rewriter) {
  if (!isOpenVector(op))
    return rewriter.notifyMatchFailure(op, "not a vector of f32");
  Formula f(op, rewriter), wide = f.in(rewriter.getF64Type());
  Value x = op.getOperand();
  Value isHard = f.test(math::AbsFOp::create(f.b, x), Relation::UGE, 0x1p30F);
  Value rest = arith::ExtFOp::create(f.b, wide.type, x);
  Value turns = math::RoundEvenOp::create(
      f.b, wide.times(rest, wide.number(2 * llvm::numbers::inv_pi)));
  for (double part : {llvm::numbers::pi / 2, 6.123233995736766e-17})
    rest = math::FmaOp::create(f.b, turns, wide.number(-part), rest);
  // A zero keeps its sign.
  rest = f.choose(f.test(x, Relation::OEQ, 0), x,
                  arith::TruncFOp::create(f.b, f.type, rest));
  Value square = f.times(rest, rest);
  Value sine = f.times(rest, f.polynomial(square, {1.0F / 362880, -1.0F / 5040,
                                                   1.0F / 120, -1.0F / 6, 1}));
  Value cosine = f.polynomial(square, {-1.0F / 3628800, 1.0F / 40320,
                                       -1.0F / 720, 1.0F / 24, -0.5F, 1});

  auto integers = cast<VectorType>(f.in(rewriter.getI32Type()).type);
  auto integer = [&](int32_t value) -> Value {
    return arith::ConstantOp::create(f.b,
                                     DenseElementsAttr::get(integers, value));
  };
  Value quarter = arith::FPToSIOp::create(
      f.b, integers, f.choose(isHard, wide.number(0), turns));
  auto getSine = [&](int32_t ahead) {
    auto hasBit = [&](int32_t bit) -> Value {
      Value place = arith::AddIOp::create(f.b, quarter, integer(ahead));
      return arith::CmpIOp::create(
          f.b, arith::CmpIPredicate::ne,
          arith::AndIOp::create(f.b, place, integer(bit)), integer(0));
    };
    Value size = f.choose(hasBit(1), cosine, sine);
    return f.choose(hasBit(2), arith::NegFOp::create(f.b, size), size);
  };
  Value result = getSine(std::is_same_v<OpTy, math::CosOp> ? 1 : 0);
  if (std::is_same_v<OpTy, math::TanOp>)
    result = arith::DivFOp::create(f.b, result, getSine(1));
  replaceUnless(isHard, op, result, rewriter);
  return success();
}

/// In f64, the quotient of two f32 has the right whole part if that is small.
static LogicalResult expandRemainder(arith::RemFOp op,
                                     PatternRewriter &rewriter) {
  if (!isOpenVector(op))
    return rewriter.notifyMatchFailure(op, "not a vector of f32");
  Formula f(op, rewriter), wide = f.in(rewriter.getF64Type());
  auto widen = [&](Value x) -> Value {
    Value size = math::AbsFOp::create(f.b, x);
    return arith::ExtFOp::create(f.b, wide.type, size);
  };
  Value dividend = widen(op.getLhs()), divisor = widen(op.getRhs());
  Value whole =
      math::FloorOp::create(f.b, arith::DivFOp::create(f.b, dividend, divisor));
  Value rest = arith::TruncFOp::create(
      f.b, f.type,
      arith::SubFOp::create(f.b, dividend, wide.times(whole, divisor)));
  Value isHard =
      arith::OrIOp::create(f.b, wide.test(whole, Relation::UGE, 0x1p24F),
                           f.test(rest, Relation::UNO, 0));
  replaceUnless(isHard, op, math::CopySignOp::create(f.b, rest, op.getLhs()),
                rewriter);
  return success();
}

/// Upstream's logarithm takes each subnormal for the least normal number.
static LogicalResult scaleSubnormals(math::LogOp op,
                                     PatternRewriter &rewriter) {
  constexpr StringLiteral kMark = "tir.scaled";
  if (!isSingle(op) || op->hasAttr(kMark))
    return rewriter.notifyMatchFailure(op, "not f32, or scaled already");
  constexpr float kScale = 0x1p24F, kLogScale = 16.6355324F;
  Formula f(op, rewriter);
  Value x = op.getOperand();
  Value isTiny = f.test(x, Relation::OLT, std::numeric_limits<float>::min());
  auto log = math::LogOp::create(
      f.b, f.choose(isTiny, f.times(x, f.number(kScale)), x));
  log->setAttr(kMark, rewriter.getUnitAttr());
  rewriter.replaceOpWithNewOp<arith::SubFOp>(
      op, log, f.choose(isTiny, f.number(kLogScale), f.number(0)));
  return success();
}

void tir::populateApproximateMathPatterns(RewritePatternSet &patterns) {
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"math.log", "math.tanh"}, name);
  });
  patterns.add(expandErf).add(expandExp);
  patterns.add(expandCircular<math::SinOp>).add(expandCircular<math::CosOp>);
  patterns.add(expandCircular<math::TanOp>).add(expandRemainder);
  patterns.add(scaleSubnormals, /*benefit=*/2);
}

/// Tells of each function on vectors that is no instruction, and is not among
/// those that are `approximated`.
static void reportLibmCalls(ModuleOp module,
                            ArrayRef<Operation *> approximated) {
  Reporter reporter(module.getContext(), kVectorRemarks);
  if (!reporter)
    return;
  DenseSet<Operation *> inlined(llvm::from_range, approximated);
  module.walk([&](Operation *op) {
    if (!isa<arith::RemFOp, math::AcosOp, math::AcoshOp, math::AsinOp,
             math::AsinhOp, math::AtanOp, math::Atan2Op, math::AtanhOp,
             math::CbrtOp, math::CosOp, math::CoshOp, math::ErfOp, math::ErfcOp,
             math::ExpOp, math::Exp2Op, math::ExpM1Op, math::LogOp,
             math::Log10Op, math::Log1pOp, math::Log2Op, math::PowFOp,
             math::SinOp, math::SinhOp, math::TanOp, math::TanhOp>(op))
      return;
    auto type = dyn_cast<VectorType>(op->getResult(0).getType());
    if (type && !inlined.contains(op))
      reporter.missed("LibmCall", op,
                      refuse(op)
                          << "on " << type.getElementType()
                          << " stays scalar: it calls libm for each lane");
  });
}

namespace {
struct ApproximateMath : tir::impl::ApproximateMathPassBase<ApproximateMath> {
  void runOnOperation() override {
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (!isa<math::ExpOp, math::LogOp, math::TanhOp, math::ErfOp, math::SinOp,
               math::CosOp, math::TanOp, arith::RemFOp>(op) ||
          !isSingle(op))
        return;
      auto function = op->getParentOfType<func::FuncOp>();
      if (isa<VectorType>(op->getResult(0).getType()) ||
          (function && function->hasAttr(kKernelAttr)))
        ops.push_back(op);
    });
    if (ops.empty())
      return reportLibmCalls(getOperation(), {});
    FailureOr<Cpu> cpu = Cpu::of(getOperation());
    if (failed(cpu))
      return signalPassFailure();
    // Each step of a polynomial would be a call of its own.
    if (!cpu->hasFusedMultiplyAdd)
      return reportLibmCalls(getOperation(), {});
    reportLibmCalls(getOperation(), ops);
    RewritePatternSet patterns(&getContext());
    populateApproximateMathPatterns(patterns);
    (void)applyOpPatternsGreedily(
        ops, std::move(patterns),
        GreedyRewriteConfig()
            .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
            .enableFolding(false));
  }
};
} // namespace
