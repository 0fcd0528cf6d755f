//===- Intervals.cpp - Bounds from the extents of loops -------------------===//

#include "Definitions.h"
#include "IndexValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tir;

using Bound = std::optional<int64_t>;

static Bound add(Bound lhs, Bound rhs) {
  return lhs && rhs ? llvm::checkedAdd(*lhs, *rhs) : std::nullopt;
}

static Bound multiply(Bound lhs, Bound rhs) {
  return lhs && rhs ? llvm::checkedMul(*lhs, *rhs) : std::nullopt;
}

static Bound divideBound(Bound lhs, int64_t rhs) {
  return lhs ? Bound(llvm::divideFloorSigned(*lhs, rhs)) : std::nullopt;
}

static Interval boundSum(const IndexExpr &expr, unsigned &steps);

/// The bits of the unsigned integer that the index `op` was widened from, or 0.
/// The range of a wider one than 16 bits proves nothing, and makes huge tiles.
static unsigned getUnsignedWidth(Operation *op) {
  if (isa_and_nonnull<arith::IndexCastOp>(op))
    op = op->getOperand(0).getDefiningOp<arith::ExtUIOp>();
  else if (!isa_and_nonnull<arith::IndexCastUIOp>(op))
    return 0;
  auto from = op ? dyn_cast<IntegerType>(op->getOperand(0).getType()) : nullptr;
  return from && from.getWidth() > 1 && from.getWidth() <= 16 ? from.getWidth()
                                                              : 0;
}

static Interval boundVariable(Value value, unsigned &steps) {
  ForOp loop = ForOp::getOwner(value);
  if (++steps > kMaxDefinitions)
    return {loop ? Bound(0) : std::nullopt, std::nullopt};
  if (loop) {
    Bound last = add(boundSum(loop.getExtent(), steps).max, -1);
    // Nothing runs in an empty loop, so any bounds do; keep them ordered.
    return {0, last ? Bound(std::max<int64_t>(*last, 0)) : std::nullopt};
  }
  Operation *op = value.getDefiningOp();
  // So a table of 256 entries needs no check for a `ui8`.
  if (unsigned width = value.getType().isIndex() ? getUnsignedWidth(op) : 0)
    return {0, (int64_t(1) << width) - 1};
  if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op)) {
    Interval lhs = boundVariable(op->getOperand(0), steps);
    Interval rhs = boundVariable(op->getOperand(1), steps);
    // An absent bound orders before any other.
    if (isa<arith::MaxSIOp>(op))
      return {std::max(lhs.min, rhs.min),
              lhs.max && rhs.max ? std::max(lhs.max, rhs.max) : std::nullopt};
    return {std::min(lhs.min, rhs.min), lhs.max && rhs.max
                                            ? std::min(lhs.max, rhs.max)
                                            : std::max(lhs.max, rhs.max)};
  }
  std::optional<IndexExpr> definition = getDefinition(value, nullptr);
  if (!definition)
    return {};
  // With a bound on each side it cannot wrap.
  Interval range = boundSum(*definition, steps);
  return !op || range.min.has_value() == range.max.has_value() ||
                 isExact(value, *definition)
             ? range
             : Interval();
}

static Interval boundAtom(const Atom &atom, unsigned &steps) {
  if (atom.getKind() == Atom::Kind::Variable)
    return boundVariable(atom.getValue(), steps);
  if (atom.getKind() == Atom::Kind::Dim)
    return {0, std::nullopt};

  Interval lhs = boundSum(atom.getLhs(), steps);
  Interval rhs = boundSum(atom.getRhs(), steps);
  if (atom.getKind() == Atom::Kind::Mod)
    return {0, rhs.max ? Bound(std::max<int64_t>(*rhs.max, 1) - 1) : Bound()};
  if (atom.getKind() == Atom::Kind::FloorDiv) {
    if (Bound by = atom.getRhs().asConstant())
      return {divideBound(lhs.min, *by), divideBound(lhs.max, *by)};
    return lhs.min >= 0 ? Interval{0, lhs.max} : Interval{};
  }
  if (lhs.min >= 0 && rhs.min >= 0)
    return {multiply(lhs.min, rhs.min), multiply(lhs.max, rhs.max)};
  return {};
}

static Interval boundSum(const IndexExpr &expr, unsigned &steps) {
  if (!expr.isValid())
    return {};
  Interval sum = {expr.getOffset(), expr.getOffset()};
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    Interval term = boundAtom(atom, steps);
    if (coefficient < 0)
      std::swap(term.min, term.max);
    sum = {add(sum.min, multiply(term.min, coefficient)),
           add(sum.max, multiply(term.max, coefficient))};
  }
  return sum;
}

Interval tir::getInterval(const IndexExpr &expr) {
  unsigned steps = 0;
  Interval direct = boundSum(expr, steps);

  // Quotients that cancel, as in `(x + 7) floordiv 3 - x floordiv 3`, show it
  // only when written as `(x - x mod 3) / 3`.
  SmallVector<Term> quotients;
  for (const Term &term : expr.getTerms())
    if (term.atom.getKind() == Atom::Kind::FloorDiv &&
        term.atom.getRhs().asConstant())
      quotients.push_back(term);
  if (quotients.size() != 2 ||
      quotients[0].atom.getRhs() != quotients[1].atom.getRhs())
    return direct;
  int64_t by = quotients[0].atom.getRhs().getOffset();
  IndexExpr scaled = expr * by;
  for (const auto &[coefficient, atom] : quotients)
    scaled =
        scaled + (atom.getLhs() - atom.getLhs().mod(by) - IndexExpr(atom, by)) *
                     coefficient;
  Interval relaxed = boundSum(scaled, steps);
  Bound max = divideBound(relaxed.max, by);
  return {std::max(direct.min, divideBound(add(relaxed.min, by - 1), by)),
          max && direct.max ? std::min(max, direct.max)
                            : std::max(max, direct.max)};
}

std::optional<bool> tir::decide(const Condition &condition) {
  Interval range = getInterval(condition.expr);
  if (range.max.value_or(0) < 0 || (condition.isEquality && range.min > 0))
    return false;
  if (condition.isEquality ? range.isWithin(0, 0) : range.min >= 0)
    return true;
  return std::nullopt;
}
