//===- IndexValues.cpp - What is known of index values --------------------===//

#include "IndexValues.h"

#include "Definitions.h"
#include "Magnitude.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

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
  // So the tiles of several buffers are seen to be equally large.
  if (auto tile = buffer.getDefiningOp<memref::SubViewOp>();
      tile && tile.getSizes().size() == size_t(type.getNumDynamicDims()))
    return IndexExpr(tile.getSizes()[type.getDynamicDimIndex(position)]);
  return Atom::dim(buffer, position);
}

/// What `op` computes from its operands, if that is an index expression.
static std::optional<IndexExpr> getResultExpr(Operation *op) {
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

std::optional<IndexExpr> tir::getDefinition(Value value, Block *within) {
  if (Operation *op = value.getDefiningOp())
    return getResultExpr(op);
  BlockOp block = BlockOp::getOwner(value);
  if (!block || (within && !within->findAncestorOpInBlock(*block)))
    return std::nullopt;
  unsigned position = block.getBody()->getNumArguments() +
                      cast<BlockArgument>(value).getArgNumber();
  return fromAffineMap(block.getMap().getSubMap(position), block.getSymbols())
      .front();
}

/// Whether `index` counts the iterations of a loop or the elements of a buffer.
static bool isCount(IndexOp index) {
  auto counts = llvm::IsaPred<ForOp, AllocBufferOp>;
  return llvm::any_of(index->getUsers(), [&](Operation *user) {
    return counts(user) || (isa<arith::MaxSIOp>(user) &&
                            llvm::any_of(user->getUsers(), counts));
  });
}

bool tir::isExact(Value value, const IndexExpr &resolved) {
  auto index = value.getDefiningOp<IndexOp>();
  return resolved.isValid() &&
         ((resolved.asAtom() && resolved.asAtom()->isLeaf()) ||
          getMagnitude(resolved, Scale::usual()) < kOverflow ||
          (index && isCount(index)));
}

namespace {
struct Resolver {
  IndexExpr resolve(const IndexExpr &expr, bool isSubscript) {
    IndexExpr sum = expr.isValid() ? expr.getOffset() : IndexExpr::invalid();
    for (const auto &[coefficient, atom] : expr.getTerms())
      sum = std::move(sum) + resolve(atom, isSubscript) * coefficient;
    return sum;
  }

  IndexExpr resolve(const Atom &atom, bool isSubscript) {
    if (atom.getKind() == Atom::Kind::Dim)
      return atom;
    if (atom.isLeaf())
      return resolve(atom.getValue(), isSubscript).value_or(atom);
    // Sums and products come out the same with or without wrapping, if they
    // end up in range. Divisions do not.
    isSubscript &= !atom.isDivision();
    IndexExpr lhs = resolve(atom.getLhs(), isSubscript);
    return IndexExpr::combine(atom.getKind(), lhs,
                              resolve(atom.getRhs(), isSubscript));
  }

  std::optional<IndexExpr> resolve(Value value, bool isSubscript) {
    Operation *op = value.getDefiningOp();
    if (op && ++steps > kMaxDefinitions)
      return std::nullopt;
    std::optional<IndexExpr> definition = getDefinition(value, within);
    if (!definition)
      return std::nullopt;
    // An iterator is always resolved: left opaque, it would hide its loops.
    if (!op)
      return ++steps > 16 * kMaxDefinitions ? IndexExpr::invalid()
                                            : resolve(*definition, isSubscript);
    if (isa<arith::FloorDivSIOp>(op) && BlockOp::getOwner(op->getOperand(0)) &&
        mayWrap(op->getOperand(0)))
      return std::nullopt;
    IndexExpr resolved = resolve(*definition, isSubscript);
    // Sums with such a constant would have no form as an expression.
    if (isa<arith::ConstantOp>(op) && std::abs(resolved.getOffset()) >= kHuge)
      return std::nullopt;
    if (isa<memref::DimOp>(op) ? resolved.isValid() : isExact(value, resolved))
      return resolved;
    if (isSubscript && getMagnitude(resolved, Scale::modest()) < kOverflow)
      return resolved;
    hasWrapped = true;
    return std::nullopt;
  }

  static constexpr int64_t kHuge = int64_t(1) << 60;

  Block *within;
  unsigned steps = 0;
  /// Whether some value stayed opaque because it may wrap.
  bool hasWrapped = false;
};
} // namespace

IndexExpr tir::resolve(const IndexExpr &expr, Block *within) {
  return Resolver{within}.resolve(expr, /*isSubscript=*/false);
}

IndexExpr tir::resolveSubscript(const IndexExpr &expr, Block *within) {
  Resolver resolver = {within};
  IndexExpr resolved = resolver.resolve(expr, /*isSubscript=*/true);
  // In `h - h floordiv 10 * 10`, both must stand for the `h` that wrapped.
  return resolver.hasWrapped ? resolve(expr, within) : resolved;
}

bool tir::mayWrap(Value value) {
  return BlockOp::getOwner(value) && !isExact(value, resolve(IndexExpr(value)));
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
  if (!op || ++steps > kMaxDefinitions || op->getNumRegions() != 0 ||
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
