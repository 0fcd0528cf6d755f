//===- IndexValues.cpp - What is known of index values --------------------===//

#include "IndexValues.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tir;

/// Definitions that one query follows. Chains of ops can share operands, so
/// without a bound the work could be exponential.
static constexpr unsigned kMaxSteps = 256;

//===----------------------------------------------------------------------===//
// Resolving
//===----------------------------------------------------------------------===//

/// The size of a dimension, in terms of the operands that give it.
static IndexExpr getSize(Value buffer, unsigned position) {
  auto type = cast<MemRefType>(buffer.getType());
  if (!type.isDynamicDim(position))
    return type.getDimSize(position);
  if (isa_and_nonnull<AllocBufferOp, memref::AllocOp, memref::AllocaOp>(
          buffer.getDefiningOp()))
    return IndexExpr(
        buffer.getDefiningOp()->getOperand(type.getDynamicDimIndex(position)));
  return Atom::dim(buffer, position);
}

/// What `op` computes from its operands, if that is an index expression.
static std::optional<IndexExpr> getDefinition(Operation *op) {
  using Result = std::optional<IndexExpr>;
  auto operand = [&](unsigned i) { return IndexExpr(op->getOperand(i)); };
  auto hasPositiveDivisor = [&] {
    return getConstantIntValue(op->getOperand(1)).value_or(0) > 0;
  };
  return llvm::TypeSwitch<Operation *, Result>(op)
      .Case([](IndexOp index) { return index.getExpr(); })
      .Case([](arith::ConstantIndexOp constant) { return constant.value(); })
      .Case([&](arith::AddIOp) { return operand(0) + operand(1); })
      .Case([&](arith::SubIOp) { return operand(0) - operand(1); })
      .Case([&](arith::MulIOp) { return operand(0) * operand(1); })
      .Case([&](arith::FloorDivSIOp) {
        return hasPositiveDivisor() ? Result(operand(0).floorDiv(operand(1)))
                                    : Result();
      })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(
          [&](Operation *) -> Result {
            // These round toward zero: the same only if nothing is negative.
            Value dividend = op->getOperand(0);
            if (!hasPositiveDivisor() ||
                !(isa<BlockArgument>(dividend) ||
                  dividend.getDefiningOp<memref::DimOp>()) ||
                !isNonNegative(operand(0)))
              return std::nullopt;
            return isa<arith::DivSIOp, arith::DivUIOp>(op)
                       ? operand(0).floorDiv(operand(1))
                       : operand(0).mod(operand(1));
          })
      .Case([](affine::AffineApplyOp apply) {
        return fromAffineMap(apply.getAffineMap(), apply.getOperands()).front();
      })
      .Case([](memref::DimOp dim) -> Result {
        auto type = dyn_cast<MemRefType>(dim.getSource().getType());
        int64_t position = dim.getConstantIndex().value_or(-1);
        if (!type || position < 0 || position >= type.getRank())
          return std::nullopt;
        return getSize(dim.getSource(), position);
      })
      .Default(std::nullopt);
}

/// One step of `resolve`.
static std::optional<IndexExpr> getDefinition(Value value, Block *within) {
  if (Operation *op = value.getDefiningOp())
    return getDefinition(op);
  BlockOp block = BlockOp::getOwner(value);
  if (!block || (within && !within->findAncestorOpInBlock(*block)))
    return std::nullopt;
  unsigned position = block.getBody()->getNumArguments() +
                      cast<BlockArgument>(value).getArgNumber();
  return fromAffineMap(block.getMap().getSubMap(position), block.getSymbols())
      .front();
}

/// Whether `op` is defined to wrap, unlike an index expression.
static bool wraps(Operation *op) {
  return isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) &&
         !cast<arith::ArithIntegerOverflowFlagsInterface>(op).hasNoSignedWrap();
}

static constexpr double kOverflow = 0x1p63;

/// The greatest magnitude of the resolved `expr`, if sizes and the variables of
/// loops of unknown extent are below `size`, and other unknowns below `other`.
static double getMagnitude(const IndexExpr &expr, double size, double other) {
  auto ofAtom = [&](const Atom &atom) {
    if (!atom.isLeaf()) {
      double lhs = getMagnitude(atom.getLhs(), size, other);
      double rhs = getMagnitude(atom.getRhs(), size, other);
      return atom.getKind() == Atom::Kind::Mul   ? lhs * rhs
             : atom.getKind() == Atom::Kind::Mod ? rhs
                                                 : lhs;
    }
    if (ForOp loop = ForOp::getOwner(atom.getValue())) {
      std::optional<int64_t> extent = loop.getExtent().asConstant();
      return extent ? std::abs(static_cast<double>(*extent)) : size;
    }
    if (atom.getKind() == Atom::Kind::Dim)
      return size;
    return wraps(atom.getValue().getDefiningOp()) ? kOverflow : other;
  };
  double sum = std::abs(static_cast<double>(expr.getOffset()));
  for (const auto &[coefficient, atom] : expr.getTerms())
    sum += std::abs(static_cast<double>(coefficient)) * ofAtom(atom);
  return sum;
}

bool tir::mayWrap(Value value) {
  IndexExpr resolved = resolve(IndexExpr(value));
  return !resolved.asAtom() &&
         getMagnitude(resolved, 0x1p48, kOverflow) >= kOverflow;
}

static IndexExpr resolveSteps(const IndexExpr &expr, Block *within,
                              unsigned &steps) {
  return expr.mapLeaves([&](const Atom &leaf) -> IndexExpr {
    Value value = leaf.getValue();
    // An iterator is always resolved: left opaque, it would hide its loops.
    if (leaf.getKind() != Atom::Kind::Variable ||
        (value.getDefiningOp() && ++steps > kMaxSteps))
      return leaf;
    std::optional<IndexExpr> definition = getDefinition(value, within);
    if (!definition)
      return leaf;
    if (!value.getDefiningOp() && ++steps > 16 * kMaxSteps)
      return IndexExpr::invalid();
    IndexExpr resolved = resolveSteps(*definition, within, steps);
    // Arithmetic that wraps on modest inputs, as a hash's does, is opaque.
    constexpr double kModest = 0x1p20;
    if (wraps(value.getDefiningOp()) &&
        getMagnitude(resolved, kModest, kModest) >= kOverflow)
      return leaf;
    return resolved.isValid() || !value.getDefiningOp() ? resolved : leaf;
  });
}

IndexExpr tir::resolve(const IndexExpr &expr, Block *within) {
  unsigned steps = 0;
  return resolveSteps(expr, within, steps);
}

SmallVector<IndexExpr> tir::getShape(Value buffer) {
  SmallVector<IndexExpr> shape;
  for (int64_t i : llvm::seq(cast<MemRefType>(buffer.getType()).getRank()))
    shape.push_back(resolve(getSize(buffer, i)));
  return shape;
}

Value tir::findDimValue(const Atom &dim, Operation *point) {
  // By the text, since the order of uses depends on history.
  memref::DimOp found;
  for (Operation *user : dim.getValue().getUsers())
    if (auto other = dyn_cast<memref::DimOp>(user);
        other && other.getConstantIndex() == dim.getPosition() &&
        isAvailableAt(other, point) && (!found || isAvailableAt(other, found)))
      found = other;
  return found ? found.getResult() : Value();
}

//===----------------------------------------------------------------------===//
// Intervals
//===----------------------------------------------------------------------===//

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

static Interval boundVariable(Value value, unsigned &steps) {
  ForOp loop = ForOp::getOwner(value);
  if (++steps > kMaxSteps)
    return {loop ? Bound(0) : std::nullopt, std::nullopt};
  if (loop) {
    Bound last = add(boundSum(loop.getExtent(), steps).max, -1);
    // Nothing runs in an empty loop, so any bounds do; keep them ordered.
    return {0, last ? Bound(std::max<int64_t>(*last, 0)) : std::nullopt};
  }
  Operation *op = value.getDefiningOp();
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
  if (wraps(op)) {
    IndexExpr resolved = resolveSteps(IndexExpr(value), nullptr, steps);
    return resolved.asVariable() == value ? Interval()
                                          : boundSum(resolved, steps);
  }
  if (std::optional<IndexExpr> definition = getDefinition(value, nullptr))
    return boundSum(*definition, steps);
  return {};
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

//===----------------------------------------------------------------------===//
// Places
//===----------------------------------------------------------------------===//

bool tir::isDefinedIn(Value value, Block *scope) {
  Block *block = value.getParentBlock();
  return block == scope ||
         (block && block->getParentOp() &&
          scope->findAncestorOpInBlock(*block->getParentOp()));
}

static bool variesSteps(Value value, Block *scope, unsigned &steps) {
  if (value.getParentBlock() == scope || !isDefinedIn(value, scope))
    return false;
  Operation *op = value.getDefiningOp();
  if (!op || ++steps > kMaxSteps || op->getNumRegions() != 0 ||
      !isMemoryEffectFree(op))
    return true;
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    return variesSteps(operand, scope, steps);
  });
}

bool tir::variesIn(Value value, Block *scope) {
  unsigned steps = 0;
  return variesSteps(value, scope, steps);
}

bool tir::isAvailableAt(Value value, Operation *op) {
  return DominanceInfo().properlyDominates(value, op);
}
