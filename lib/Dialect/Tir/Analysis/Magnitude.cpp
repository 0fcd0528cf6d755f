//===- Magnitude.cpp - How far from 0 an index can get --------------------===//

#include "Magnitude.h"

#include "Definitions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tir;

/// Whether the function does nothing of note unless `flag` holds.
static bool isGivenAtStart(Value flag, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 16;
  return llvm::any_of(flag.getUsers(), [&](Operation *user) {
    if (isa<arith::AndIOp>(user))
      return depth < kMaxDepth && isGivenAtStart(user->getResult(0), depth + 1);
    if (!isa<CheckOp, AssumeOp, cf::AssertOp>(user) ||
        user->getOperand(0) != flag || !user->getBlock()->isEntryBlock() ||
        !isa<FunctionOpInterface>(user->getParentOp()))
      return false;
    while (user && user->getNumRegions() == 0)
      user = user->getPrevNode();
    return !user;
  });
}

/// Whether `value` is a parameter that must equal a size of a buffer.
static bool isSizeParameter(Value value) {
  auto cast = value.getDefiningOp<arith::IndexCastOp>();
  return isa<BlockArgument>(cast ? cast.getIn() : value) &&
         llvm::any_of(value.getUses(), [](OpOperand &use) {
           auto compare = dyn_cast<arith::CmpIOp>(use.getOwner());
           return compare &&
                  compare.getPredicate() == arith::CmpIPredicate::eq &&
                  compare->getOperand(1 - use.getOperandNumber())
                      .getDefiningOp<memref::DimOp>() &&
                  isGivenAtStart(compare);
         });
}

namespace {
struct Magnitudes {
  /// The least and the greatest that a value can be.
  using Reach = std::pair<double, double>;

  static Reach around(double most) { return {-most, most}; }

  double of(const IndexExpr &expr) {
    double sum = std::abs(static_cast<double>(expr.getOffset()));
    for (const auto &[coefficient, atom] : expr.getTerms())
      sum += std::abs(static_cast<double>(coefficient)) * ofAtom(atom);
    return expr.isValid() ? sum : HUGE_VAL;
  }

  double ofAtom(const Atom &atom) {
    switch (atom.getKind()) {
    case Atom::Kind::Dim:
      return scale.size;
    case Atom::Kind::Variable: {
      auto [low, high] = ofValue(atom.getValue());
      return std::max(-low, high);
    }
    case Atom::Kind::Mul:
      return of(atom.getLhs()) * of(atom.getRhs());
    case Atom::Kind::Mod:
      return of(atom.getRhs());
    case Atom::Kind::FloorDiv:
      return std::ceil(
          of(atom.getLhs()) /
          static_cast<double>(atom.getRhs().asConstant().value_or(1)));
    }
    llvm_unreachable("an atom of no kind");
  }

  Reach ofLoop(ForOp loop) {
    IndexExpr extent = loop.getExtent();
    Value named = extent.asVariable();
    if (std::optional<int64_t> constant =
            named ? getConstantIntValue(named) : extent.asConstant())
      return {0, std::max(static_cast<double>(*constant) - 1, 1.0)};
    if (!scale.followsExtents)
      return {0, scale.count};
    double most = of(extent);
    return {0, most <= 4 * scale.size ? most : scale.count};
  }

  std::optional<Reach> ofUpstreamLoop(Value value) {
    auto loop = dyn_cast_if_present<LoopLikeOpInterface>(
        isa<BlockArgument>(value) ? value.getParentBlock()->getParentOp()
                                  : nullptr);
    auto variables = loop ? loop.getLoopInductionVars() : std::nullopt;
    auto begins = loop ? loop.getLoopLowerBounds() : std::nullopt;
    auto ends = loop ? loop.getLoopUpperBounds() : std::nullopt;
    if (!variables || !begins || !ends)
      return std::nullopt;
    auto ofBound = [&](OpFoldResult bound) {
      std::optional<int64_t> constant = getConstantIntValue(bound);
      return constant ? around(std::abs(static_cast<double>(*constant)))
                      : ofValue(cast<Value>(bound));
    };
    for (auto [variable, begin, end] : llvm::zip(*variables, *begins, *ends))
      if (variable == value)
        return Reach(ofBound(begin).first, ofBound(end).second);
    return std::nullopt;
  }

  Reach ofValue(Value value) {
    unsigned width = value.getType().isIndex()
                         ? 64
                         : value.getType().getIntOrFloatBitWidth();
    Reach any = around(width < 64 ? std::ldexp(1, static_cast<int>(width) - 1)
                                  : scale.other);
    if (++steps > kMaxDefinitions)
      return any;
    if (ForOp loop = ForOp::getOwner(value))
      return ofLoop(loop);
    if (std::optional<int64_t> constant = getConstantIntValue(value))
      return {static_cast<double>(*constant), static_cast<double>(*constant)};
    if (!value.getType().isIndex())
      return ofOp(value.getDefiningOp()).value_or(any);
    if (std::optional<Reach> range = ofUpstreamLoop(value))
      return *range;
    if (isSizeParameter(value))
      return {0, scale.size};
    if (std::optional<IndexExpr> definition = getDefinition(value, nullptr)) {
      double most = of(*definition);
      // The result of an op has wrapped, and an iterator has not.
      return around(value.getDefiningOp() ? std::min(most, kOverflow) : most);
    }
    return ofOp(value.getDefiningOp()).value_or(any);
  }

  std::optional<Reach> ofOp(Operation *op) {
    if (isa_and_nonnull<arith::IndexCastUIOp, arith::ExtUIOp>(op)) {
      Type from = op->getOperand(0).getType();
      if (from.isIndex() || from.getIntOrFloatBitWidth() >= 64)
        return std::nullopt;
      return Reach(0, std::ldexp(1, int(from.getIntOrFloatBitWidth())));
    }
    if (isa_and_nonnull<arith::ExtSIOp>(op) ||
        (isa_and_nonnull<arith::IndexCastOp>(op) &&
         op->getResult(0).getType().isIndex() &&
         op->getOperand(0).getType().getIntOrFloatBitWidth() <= 64))
      return ofValue(op->getOperand(0));
    if (!isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp, arith::SelectOp>(op))
      return std::nullopt;
    ValueRange sides = op->getOperands().take_back(2);
    Reach lhs = ofValue(sides[0]), rhs = ofValue(sides[1]);
    auto [lowest, low] = std::minmax(lhs.first, rhs.first);
    auto [high, highest] = std::minmax(lhs.second, rhs.second);
    return Reach(isa<arith::MaxSIOp>(op) ? low : lowest,
                 isa<arith::MinSIOp>(op) ? high : highest);
  }

  const Scale &scale;
  unsigned steps = 0;
};
} // namespace

double tir::getMagnitude(const IndexExpr &expr, const Scale &scale) {
  return Magnitudes{scale}.of(expr);
}
