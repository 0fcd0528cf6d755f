//===- RaiseRows.cpp - Finding a softmax or a norm ------------------------===//

#include "Raise.h"

#include "tir/Graph/Graph.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tir::graph;

using Pair = std::pair<Element, Element>;

/// The two operands of the commutative `OpTy` that makes `element`, in each
/// order.
template <typename... OpTy>
static SmallVector<Pair, 0> matchBothWays(Tracer &tracer,
                                          const Element &element) {
  SmallVector<Element, 0> x = tracer.match<OpTy...>(element);
  if (x.empty())
    return {};
  return {{x[0], x[1]}, {x[1], x[0]}};
}

/// The other operand of that, if one is `number`.
template <typename... OpTy>
static std::optional<Element> matchWith(Tracer &tracer, const Element &element,
                                        double number) {
  for (auto &[own, other] : matchBothWays<OpTy...>(tracer, element))
    if (tracer.getNumber(other) == number)
      return own;
  return std::nullopt;
}

/// The base, if `element` is a power with this `exponent`.
static std::optional<Element> matchPower(Tracer &tracer, const Element &element,
                                         double exponent) {
  SmallVector<Element, 0> x =
      tracer.match<math::PowFOp, math::FPowIOp>(element);
  if (!x.empty() && tracer.getNumber(x[1]) == exponent)
    return x[0];
  if (exponent == 2) {
    x = tracer.match<arith::MulFOp>(element);
    return !x.empty() && tracer.areEqual(x[0], x[1]) ? std::optional(x[0])
                                                     : std::nullopt;
  }
  if (exponent == -1) {
    x = tracer.match<arith::DivFOp>(element);
    return !x.empty() && tracer.getNumber(x[0]) == 1 ? std::optional(x[1])
                                                     : std::nullopt;
  }
  x = exponent > 0 ? tracer.match<math::SqrtOp>(element)
                   : tracer.match<math::RsqrtOp>(element);
  return x.empty() ? std::nullopt : std::optional(x[0]);
}

/// The dividend and the divisor, if `element` is `a / b` or `a * (1 / b)`.
static std::optional<Pair> matchQuotient(Tracer &tracer,
                                         const Element &element) {
  if (auto x = tracer.match<arith::DivFOp>(element); !x.empty())
    return Pair(x[0], x[1]);
  for (auto &[dividend, factor] : matchBothWays<arith::MulFOp>(tracer, element))
    if (std::optional<Element> divisor = matchPower(tracer, factor, -1))
      return Pair(dividend, *divisor);
  return std::nullopt;
}

bool tir::graph::raiseSoftmax(Site &site) {
  Tracer &tracer = site.tracer;
  std::optional<Pair> quotient = matchQuotient(tracer, site.root);
  auto power = quotient ? tracer.match<math::ExpOp>(quotient->first)
                        : SmallVector<Element, 0>();
  if (power.empty())
    return false;
  SmallVector<Element, 0> shifted = tracer.match<arith::SubFOp>(power[0]);
  SmallVector<unsigned> loops = site.getFreeLoops(quotient->second);
  std::optional<Reduction> sum = tracer.matchSum(quotient->second, loops);
  if (shifted.empty() || loops.size() != 1 || !sum ||
      !tracer.areEqual(tracer.skipCasts(sum->term),
                       tracer.skipCasts(quotient->first)))
    return false;

  // JAX takes the maximum with minus infinity once more.
  std::optional<Reduction> greatest =
      tracer.matchReduction(matchWith<arith::MaximumFOp, arith::MaxNumFOp>(
                                tracer, shifted[1], -HUGE_VAL)
                                .value_or(shifted[1]),
                            loops);
  if (!greatest ||
      !isa<arith::MaximumFOp, arith::MaxNumFOp>(greatest->combiner))
    return false;
  auto type = cast<FloatType>(greatest->combiner->getResult(0).getType());
  double least =
      APFloat::getLargest(type.getFloatSemantics(), true).convertToDouble();
  std::optional<double> start = tracer.getNumber(greatest->start);
  if ((start != -HUGE_VAL && start != least) ||
      !tracer.areEqual(greatest->term, shifted[0]) ||
      !site.admits(shifted[0], loops, {*greatest, *sum}))
    return false;

  site.replace(shifted[0], [&](StageBuilder &b, Value input) {
    Value empty =
        tensor::EmptyOp::create(b, tensor::getMixedSizes(b, b.getLoc(), input),
                                getElementTypeOrSelf(input));
    return linalg::SoftmaxOp::create(b, input.getType(), input, empty, loops[0])
        ->getResult(0);
  });
  return true;
}

/// The sum, if `element` is its mean over `loops`.
static std::optional<Reduction>
matchMean(Tracer &tracer, const Element &element, ArrayRef<unsigned> loops) {
  double count = 1;
  for (unsigned loop : loops) {
    if (ShapedType::isDynamic(tracer.getExtents()[loop]))
      return std::nullopt;
    count *= static_cast<double>(tracer.getExtents()[loop]);
  }
  if (std::optional<Pair> quotient = matchQuotient(tracer, element);
      quotient && tracer.getNumber(quotient->second) == count)
    return tracer.matchSum(quotient->first, loops);
  // Closer than the share of one element more or less can be.
  double tolerance = std::min(1e-6, 0.25 / count);
  for (auto &[sum, share] : matchBothWays<arith::MulFOp>(tracer, element))
    if (std::abs(tracer.getNumber(share).value_or(0) * count - 1) < tolerance)
      return tracer.matchSum(sum, loops);
  return std::nullopt;
}

namespace {
/// `input`, less its mean if there is a `sum`.
struct Deviation {
  Deviation(Tracer &tracer, const Element &element, ArrayRef<unsigned> loops)
      : input(element) {
    SmallVector<Element, 0> x = tracer.match<arith::SubFOp>(element);
    sum = x.empty() ? std::nullopt : matchMean(tracer, x[1], loops);
    if (sum && tracer.areEqual(sum->term, x[0]))
      input = x[0];
    else
      sum.reset();
  }

  Element input;
  std::optional<Reduction> sum;
};
} // namespace

/// Tries `scaled` as the deviation, and `variance + epsilon` as what is under
/// the root.
static bool raiseNormFrom(Site &site, const Element &scaled,
                          const Element &variance, const Element &epsilon) {
  Tracer &tracer = site.tracer;
  std::optional<double> number = tracer.getNumber(epsilon);
  Element outer = tracer.skipCasts(epsilon);
  if (!number && (Tracer::getScalarOp(outer) ||
                  !isa<FloatType>(outer.value.getType()) || !outer.at.empty()))
    return false;
  SmallVector<unsigned> loops = site.getFreeLoops(variance);
  std::optional<Reduction> squares =
      loops.empty() ? std::nullopt : matchMean(tracer, variance, loops);
  std::optional<Element> squared =
      squares ? matchPower(tracer, squares->term, 2) : std::nullopt;
  if (!squared)
    return false;
  Deviation own(tracer, scaled, loops), other(tracer, *squared, loops);
  SmallVector<Reduction, 0> reductions = {*squares};
  if (own.sum && other.sum)
    reductions.append({*own.sum, *other.sum});
  if (own.sum.has_value() != other.sum.has_value() ||
      !tracer.areEqual(own.input, other.input) ||
      !site.admits(own.input, loops, reductions))
    return false;

  site.replace(own.input, [&](StageBuilder &b, Value input) {
    Type wide = getWideType(getElementTypeOrSelf(input));
    return NormOp::create(
               b, input,
               number ? b.number(wide, *number) : b.convert(outer.value, wide),
               llvm::to_vector_of<int64_t>(loops), own.sum.has_value())
        .getNormalized();
  });
  return true;
}

bool tir::graph::raiseNorm(Site &site) {
  Tracer &tracer = site.tracer;
  // What is scaled, and what is under the root.
  std::optional<Pair> parts;
  if (std::optional<Pair> quotient = matchQuotient(tracer, site.root))
    if (std::optional<Element> base = matchPower(tracer, quotient->second, 0.5))
      parts = {quotient->first, *base};
  for (auto &[scaled, factor] : matchBothWays<arith::MulFOp>(tracer, site.root))
    if (std::optional<Element> base = matchPower(tracer, factor, -0.5))
      parts = {scaled, *base};
  return parts &&
         llvm::any_of(matchBothWays<arith::AddFOp>(tracer, parts->second),
                      [&](const Pair &sum) {
                        return raiseNormFrom(site, parts->first, sum.first,
                                             sum.second);
                      });
}
