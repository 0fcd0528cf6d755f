//===- BoundIndices.cpp - Ideal integers in 64 bits -----------------------===//
//
// Schedules and analyses take index expressions for ideal integers, and the
// code has 64 bits. The later passes also make bounds from guards, which needs
// room.
//
// So in an extent or a condition, the part that may be huge is computed
// exactly, in as many bits as that takes, and then brought within `kFar` of 0.
// The rest is nearer than that, so each condition keeps its truth, and each
// loop that can end keeps its length. What remains, and each dividend, is
// checked.
//
//===----------------------------------------------------------------------===//

#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "Overflow.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Magnitude.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tir;

static constexpr int64_t kFar = int64_t(1) << 52;
static constexpr double kNear = 0x1p51;

static bool mayBeHuge(const IndexExpr &expr) {
  if (getMagnitude(expr, Scale::unit()) >= kNear)
    return true;
  // A quotient of such, however small: its dividend may not fit.
  return llvm::any_of(expr.getTerms(), [](const Term &term) {
    const Atom &atom = term.atom;
    return !atom.isLeaf() && atom.getKind() != Atom::Kind::Mod &&
           (mayBeHuge(atom.getLhs()) ||
            (atom.getKind() == Atom::Kind::Mul && mayBeHuge(atom.getRhs())));
  });
}

static IndexExpr selectHuge(const IndexExpr &expr) {
  IndexExpr terms = expr.selectTerms([](const Term &term) {
    return mayBeHuge(IndexExpr(term.atom, term.coefficient));
  });
  return mayBeHuge(expr.getOffset()) ? terms + expr.getOffset() : terms;
}

static bool isTileCount(const Atom &atom) {
  constexpr int64_t kMaxTile = int64_t(1) << 16;
  return atom.getKind() == Atom::Kind::FloorDiv &&
         atom.getRhs().asConstant().value_or(kFar) <= kMaxTile;
}

/// Whether `atom` is a digit of a fused loop, whose divisor may not fit. All
/// divisors above the dividend give the same digits.
static bool hasHugeDivisor(const Atom &atom) {
  return atom.isDivision() && !atom.getRhs().asVariable() &&
         !atom.getRhs().asConstant() && mayBeHuge(atom.getRhs()) &&
         isNonNegative(atom.getLhs()) &&
         getMagnitude(atom.getLhs(), Scale::unit()) < kNear;
}

/// Appends the quotients that a split has made `extent` of. Each is huge or
/// negative if its dividend is, and the loop then endless or empty.
static void findTileCounts(const IndexExpr &extent,
                           SmallVectorImpl<Atom> &counts) {
  IndexExpr huge = selectHuge(extent);
  if (huge.getTerms().size() != 1 || huge.getOffset() != 0 ||
      huge.getTerms().front().coefficient < 0)
    return;
  const Atom *atom = &huge.getTerms().front().atom;
  if (atom->getKind() == Atom::Kind::Mul) {
    findTileCounts(atom->getLhs(), counts);
    findTileCounts(atom->getRhs(), counts);
  } else if (isTileCount(*atom)) {
    counts.push_back(*atom);
    findTileCounts(atom->getLhs(), counts);
  }
}

/// The expression of `condition`, without the division if that is of something
/// huge. A schedule makes those to tell whether a split loop runs at all.
static IndexExpr multiplyOut(const Condition &condition) {
  IndexExpr huge = selectHuge(condition.expr);
  bool isAdded = huge.asAtom() != nullptr;
  IndexExpr quotient = isAdded ? huge : -huge;
  const Atom *atom = quotient.asAtom();
  if (condition.isEquality || !atom || !isTileCount(*atom) ||
      atom->getLhs().asVariable())
    return condition.expr;
  IndexExpr rest = (condition.expr - huge) * atom->getRhs();
  IndexExpr whole = isAdded ? rest + atom->getLhs()
                            : rest + atom->getRhs() - 1 - atom->getLhs();
  return whole.isValid() ? multiplyOut({whole}) : condition.expr;
}

static Value narrow(ImplicitLocOpBuilder &b, Value value) {
  Type type = value.getType();
  auto number = [&](int64_t limit) {
    unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
    return arith::ConstantOp::create(
        b, b.getIntegerAttr(type, APInt(width, limit, /*isSigned=*/true)));
  };
  Value below = arith::MinSIOp::create(b, value, number(kFar));
  return arith::MaxSIOp::create(b, below, number(-kFar));
}

/// Whether `expr` can be computed in 64 bits, given that its dividends can.
static bool isOneValue(const IndexExpr &expr) {
  return expr.asAtom() && expr.asAtom()->getKind() != Atom::Kind::Mul;
}

/// The value of `expr` before `point`, or `kFar` or `-kFar` if it is beyond.
static Value emitClamp(const IndexExpr &expr, Operation *point) {
  ImplicitLocOpBuilder b(point->getLoc(), point);
  IndexExpr added =
      expr.selectTerms([](const Term &term) { return term.coefficient > 0; });
  Value value;
  if (isOneValue(expr)) {
    value = toValue(expr, point);
  } else if (isOneValue(added) && isOneValue(added - expr)) {
    // The usual case needs no wide integers, which would not fit in vectors.
    Value lhs = toValue(added, point), rhs = toValue(added - expr, point);
    Value far = toValue(kFar, point);
    Value up = arith::MinUIOp::create(b, toValue(expr, point), far);
    Value down = arith::MinUIOp::create(b, toValue(-expr, point), far);
    value = arith::SelectOp::create(
        b, arith::CmpIOp::create(b, arith::CmpIPredicate::sge, lhs, rhs), up,
        toValue(-IndexExpr(down), point));
  } else {
    value = arith::IndexCastOp::create(b, b.getIndexType(),
                                       narrow(b, toWide(expr, point)));
  }
  // In any case, where the analyses can see it.
  return narrow(b, value);
}

/// A schedule sizes a temporary by `max(extent, 0)`, and the extent may be far
/// below 0. If that is clamped from above, the allocation fails.
static bool isSizeOfTemporary(Operation *op) {
  return isa<arith::MaxSIOp>(op) &&
         llvm::any_of(op->getUsers(), [&](Operation *user) {
           return isa<AllocBufferOp>(user) &&
                  user->getBlock() == op->getBlock();
         });
}

namespace {
class IndexBounder {
public:
  /// `counts` are the tile counts of the loops around `op`.
  void visit(Operation *op, SmallVector<Atom> counts) {
    // Its kernel has been here.
    if (isa<gpu::LaunchOp>(op))
      return;
    if (auto loop = dyn_cast<ForOp>(op))
      findTileCounts(loop.getExtent(), counts);
    current = op;
    tileCounts = counts;
    // Such a size is bounded where it is used.
    bool isSize = isa<IndexOp>(op) && op->hasOneUse() &&
                  isSizeOfTemporary(*op->user_begin()) &&
                  mayBeHuge(cast<IndexOp>(op).getExpr());
    if (auto indexed = dyn_cast<IndexedOpInterface>(op); indexed && !isSize)
      boundExprs(indexed);
    checkOperands();
    for (Region &region : op->getRegions())
      for (Operation *inner :
           llvm::to_vector(llvm::make_pointer_range(region.getOps())))
        visit(inner, counts);
  }

private:
  void boundExprs(IndexedOpInterface op) {
    SmallVector<IndexExpr> exprs = op.getExprs();
    if (auto branch = dyn_cast<IfOp>(current))
      exprs = llvm::map_to_vector(branch.getConditions(), multiplyOut);
    for (IndexExpr &expr : exprs) {
      expr = isa<ForOp, IfOp>(current) ? bound(expr) : boundCounts(expr);
      checkDivisions(expr);
    }
    if (exprs != op.getExprs())
      op.setExprs(exprs);
  }

  /// Where the analyses look through an operand, it must not have wrapped.
  void checkOperands() {
    if (!isa<arith::CmpIOp, arith::MinSIOp, arith::MaxSIOp, AllocBufferOp>(
            current))
      return;
    if (auto compare = dyn_cast<arith::CmpIOp>(current);
        compare && compare.getPredicate() >= arith::CmpIPredicate::ult)
      return;
    bool isSize = isSizeOfTemporary(current);
    for (OpOperand &operand : current->getOpOperands()) {
      if (!operand.get().getType().isIndex())
        continue;
      IndexExpr expr = resolve(IndexExpr(operand.get()));
      if (isSize && !expr.asVariable() && mayBeHuge(expr))
        operand.set(toValue(boundSize(expr), current));
      else
        checks.add(current, boundCounts(expr), kOverflow);
    }
  }

  IndexExpr boundSize(const IndexExpr &size) {
    findTileCounts(size, tileCounts);
    return bound(size);
  }

  void checkDivisions(const IndexExpr &expr) {
    expr.anyAtom([&](const Atom &atom) {
      if (atom.isDivision()) {
        checks.add(current, atom.getLhs(), kOverflow);
        checks.add(current, atom.getRhs(), kOverflow);
      }
      return false;
    });
  }

  /// `expr` with each tile count made from a dividend that is bounded, and
  /// with bounded divisors.
  IndexExpr boundCounts(const IndexExpr &expr) {
    if (!expr.isValid())
      return expr;
    IndexExpr sum = expr.getOffset();
    for (const auto &[coefficient, atom] : expr.getTerms()) {
      IndexExpr part = atom;
      if (llvm::is_contained(tileCounts, atom))
        part = bound(atom.getLhs()).floorDiv(atom.getRhs());
      else if (hasHugeDivisor(atom))
        part = IndexExpr::combine(atom.getKind(), boundCounts(atom.getLhs()),
                                  bound(atom.getRhs()));
      else if (!atom.isLeaf())
        part = IndexExpr::combine(atom.getKind(), boundCounts(atom.getLhs()),
                                  boundCounts(atom.getRhs()));
      sum = sum + part * coefficient;
    }
    return sum.isValid() ? sum : expr;
  }

  /// `expr` if that is near 0, and else something far on the same side.
  IndexExpr bound(const IndexExpr &expr) {
    IndexExpr huge = selectHuge(expr);
    IndexExpr rest = expr - huge;
    checks.add(current, rest, kNear);
    // These are as large as the loops that they count, and need no clamp.
    IndexExpr counted = huge.selectTerms([&](const Term &term) {
      IndexExpr part(term.atom, term.coefficient);
      IndexExpr bounded = boundCounts(part);
      return bounded != part &&
             getMagnitude(bounded, Scale::unit()) <= 64.0 * kFar;
    });
    return boundCounts(rest + counted) + clamp(boundCounts(huge - counted));
  }

  IndexExpr clamp(const IndexExpr &expr) {
    if (std::optional<int64_t> constant = expr.asConstant())
      return std::clamp(*constant, -kFar, kFar);
    // One name for each, or the solver would not see the tails of a loop.
    for (const auto &[known, value] : clamped)
      if ((known == expr || known == -expr) && isAvailableAt(value, current))
        return known == expr ? IndexExpr(value) : -IndexExpr(value);
    if ((-expr).asAtom())
      return -clamp(-expr);

    checkDivisions(expr);
    Operation *point = climb(current, [&](Operation *outer) {
      return !expr.anyValue(
          [&](Value value) { return !isAvailableAt(value, outer); });
    });
    Value value = emitClamp(expr, point);
    return IndexExpr(clamped.emplace_back(expr, value).second);
  }

  Operation *current = nullptr;
  SmallVector<Atom> tileCounts;
  std::vector<std::pair<IndexExpr, Value>> clamped;
  OverflowChecks checks;
};
} // namespace

static Value toType(const IndexExpr &expr, Type type, Operation *point) {
  ImplicitLocOpBuilder b(point->getLoc(), point);
  auto widen = [&](const IndexExpr &part) -> Value {
    return b.createOrFold<arith::IndexCastOp>(type, toValue(part, point));
  };
  Value sum = widen(expr.getOffset());
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    Value term;
    if (atom.getKind() == Atom::Kind::Mul) {
      Value lhs = toType(atom.getLhs(), type, point);
      term = arith::MulIOp::create(b, lhs, toType(atom.getRhs(), type, point));
    } else {
      term = widen(atom);
    }
    sum = b.createOrFold<arith::AddIOp>(
        b.createOrFold<arith::MulIOp>(term, widen(coefficient)), sum);
  }
  return sum;
}

Value tir::toWide(const IndexExpr &expr, Operation *point) {
  double most = std::min(getMagnitude(expr, Scale::worst()), 0x1p1000);
  unsigned bits = llvm::alignTo(std::ilogb(std::max(most, kOverflow)) + 2, 64);
  return toType(expr, IntegerType::get(point->getContext(), bits), point);
}

void tir::boundIndices(Operation *root) {
  if (!isa<ModuleOp>(root))
    return IndexBounder().visit(root, {});
  for (Operation &function : root->getRegion(0).getOps())
    IndexBounder().visit(&function, {});
}
