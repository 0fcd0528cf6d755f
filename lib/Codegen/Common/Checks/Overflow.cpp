//===- Overflow.cpp - Run-time checks that an index fits ------------------===//

#include "Overflow.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Magnitude.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;

/// Whether the check needs the value of `leaf`, and not just its type.
static bool isWorthReading(Value leaf) {
  return isa<BaseMemRefType>(leaf.getType()) ||
         getMagnitude(IndexExpr(leaf), Scale::worst()) > 0x1p32;
}

/// Whether a bound on `expr` can be computed at `point`.
static bool canEstimateAt(const IndexExpr &expr, Operation *point) {
  return !expr.anyValue([&](Value leaf) {
    if (isAvailableAt(leaf, point))
      return false;
    ForOp loop = ForOp::getOwner(leaf);
    return loop ? !canEstimateAt(resolve(loop.getExtent()), point)
                : isWorthReading(leaf);
  });
}

/// Whether `op` may be there to keep a large value away from `expr`.
static bool mayShield(Operation *op, const IndexExpr &expr) {
  auto isLarge = [&](Value value) {
    return value.getType().isIndex() &&
           getMagnitude(IndexExpr(value), Scale::unit()) >= kOverflow;
  };
  if (isa<scf::IfOp>(op))
    return expr.anyValue(isLarge);
  SmallVector<Condition> guards;
  if (auto branch = dyn_cast<IfOp>(op))
    guards = branch.getConditions();
  else if (auto block = dyn_cast<BlockOp>(op))
    guards = block.getPredicate();
  // The guard may be on a clamped copy of the value.
  return expr.anyValue(isLarge) &&
         llvm::any_of(guards, [](const Condition &guard) {
           return resolve(guard.expr).anyValue([](Value value) {
             return value.getType().isIndex() && !ForOp::getOwner(value);
           });
         });
}

namespace {
/// Computes in f64, which cannot overflow, and is exact enough for a bound.
struct Estimate {
  explicit Estimate(Operation *point, Location loc)
      : point(point), b(loc, point) {}

  Value number(double value) {
    return arith::ConstantOp::create(b, b.getF64FloatAttr(value));
  }
  Value add(Value lhs, Value rhs) {
    return b.createOrFold<arith::AddFOp>(lhs, rhs);
  }
  Value times(Value lhs, Value rhs) {
    return b.createOrFold<arith::MulFOp>(lhs, rhs);
  }
  Value greater(Value lhs, Value rhs) {
    return b.createOrFold<arith::MaxNumFOp>(lhs, rhs);
  }
  Value absolute(Value value) {
    return greater(value, b.createOrFold<arith::NegFOp>(value));
  }

  bool isKnown(const IndexExpr &expr) const {
    return !expr.anyValue(
        [&](Value value) { return !isAvailableAt(value, point); });
  }

  /// The value of what `isKnown`.
  Value evaluate(const IndexExpr &expr) {
    Value sum = number(static_cast<double>(expr.getOffset()));
    for (const auto &[coefficient, atom] : expr.getTerms()) {
      Value term = atom.getKind() == Atom::Kind::Mul
                       ? times(evaluate(atom.getLhs()), evaluate(atom.getRhs()))
                       : arith::SIToFPOp::create(
                             b, b.getF64Type(),
                             arith::IndexCastOp::create(b, b.getI64Type(),
                                                        toValue(atom, point)));
      sum = add(sum, times(term, number(static_cast<double>(coefficient))));
    }
    return sum;
  }

  /// A bound on the magnitude of `expr`, or with `!isEitherSign` on its value.
  Value bound(const IndexExpr &expr, bool isEitherSign = true) {
    IndexExpr rest =
        expr.selectTerms([&](const Term &term) { return !isKnown(term.atom); });
    Value sum = evaluate(expr - rest);
    sum = isEitherSign ? absolute(sum) : sum;
    for (const auto &[coefficient, atom] : rest.getTerms())
      sum = add(sum, times(bound(atom),
                           number(std::abs(static_cast<double>(coefficient)))));
    return sum;
  }

  Value bound(const Atom &atom) {
    if (atom.getKind() == Atom::Kind::Mul)
      return times(bound(atom.getLhs()), bound(atom.getRhs()));
    if (atom.getKind() == Atom::Kind::Mod)
      return bound(atom.getRhs());
    if (atom.getKind() == Atom::Kind::FloorDiv) {
      Value quotient = bound(atom.getLhs());
      if (isKnown(atom.getRhs()))
        quotient = arith::DivFOp::create(
            b, quotient, greater(evaluate(atom.getRhs()), number(1)));
      return add(quotient, number(1));
    }
    Value most = number(getMagnitude(atom, Scale::worst()));
    ForOp loop = ForOp::getOwner(atom.getValue());
    if (!loop || loop.getExtent().asConstant())
      return most;
    Value count = bound(resolve(loop.getExtent()), /*isEitherSign=*/false);
    return arith::MinNumFOp::create(b, greater(count, number(0)), most);
  }

  Operation *point;
  ImplicitLocOpBuilder b;
};
} // namespace

void OverflowChecks::add(Operation *op, const IndexExpr &expr, double limit) {
  const Atom *atom = expr.asAtom();
  bool isOneValue = atom && atom->isLeaf() && limit >= kOverflow;
  if (isOneValue || !expr.isValid() ||
      getMagnitude(expr, Scale::worst()) < limit)
    return;
  Operation *point = climb(op, [&](Operation *outer) {
    return canEstimateAt(expr, outer) && !mayShield(outer, expr);
  });
  SmallVector<std::pair<IndexExpr, double>> &before = made[point];
  if (llvm::is_contained(before, std::pair(expr, limit)))
    return;
  before.emplace_back(expr, limit);
  Estimate estimate(point, op->getLoc());
  Value reach = estimate.bound(expr);
  CheckOp::create(estimate.b,
                  arith::CmpFOp::create(estimate.b, arith::CmpFPredicate::OLT,
                                        reach, estimate.number(limit)),
                  limit > kOverflow
                      ? "a subscript would reach {}, which is out of bounds"
                      : "index arithmetic would reach {}, and overflow",
                  reach);
}
