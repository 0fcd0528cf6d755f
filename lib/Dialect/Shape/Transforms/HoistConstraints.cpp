//===- HoistConstraints.cpp - Moving constraints early --------------------===//
//
// All places are worked out on the unchanged IR, from numbers given in one
// walk. Asking MLIR for the order of ops after each move would be quadratic.
//
//===----------------------------------------------------------------------===//

#include "Constraints.h"

#include "Dialect/Shape/Analysis/Reasoner.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::tir;

/// Whether the one block of `op` is entered whenever `op` runs.
static bool alwaysEnters(Operation *op) {
  if (auto loop = dyn_cast<ForOp>(op))
    return loop.getExtent().asConstant() > 0;
  if (auto block = dyn_cast<BlockOp>(op))
    return block.getPredicate().empty();
  if (isa<scf::ForOp, affine::AffineForOp>(op)) {
    std::optional<APInt> trips =
        cast<LoopLikeOpInterface>(op).getStaticTripCount();
    return trips && !trips->isZero();
  }
  return isa<shape::AssumingOp>(op);
}

/// Whether `op` divides by something that may be 0. Some such ops call
/// themselves pure.
static bool mayTrap(Operation *op) {
  if (auto map = op->getAttrOfType<AffineMapAttr>("map");
      map && !isa<IndexOp>(op))
    return !llvm::all_of(map.getValue().getResults(),
                         std::mem_fn(&AffineExpr::isPureAffine));
  if (isa<affine::AffineDelinearizeIndexOp>(op))
    return true;
  return isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op) &&
         getConstantIntValue(op->getOperand(1)).value_or(0) < 1;
}

/// Whether `op` is cheap, and as safe to run earlier as where it stands.
static bool canMove(Operation *op) {
  if (op->getNumRegions() != 0 || op->hasTrait<OpTrait::IsTerminator>())
    return false;
  if (isa<shape::IsBroadcastableOp, shape::MeetOp>(op))
    return true;
  // Not `tensor.cast` or `tensor.extract`, which call themselves pure though a
  // constraint may be what makes them safe.
  auto isShaped = llvm::IsaPred<ShapedType>;
  return isPure(op) && !mayTrap(op) &&
         (isa<tensor::DimOp, tensor::RankOp, tensor::FromElementsOp,
              memref::DimOp, memref::RankOp, IndexOp>(op) ||
          op->hasTrait<OpTrait::ConstantLike>() ||
          (isa<shape::ShapeDialect>(op->getDialect()) &&
           !isa<shape::ValueOfOp>(op)) ||
          (isa<arith::ArithDialect, affine::AffineDialect>(op->getDialect()) &&
           llvm::none_of(op->getOperandTypes(), isShaped)));
}

namespace {

/// Just after an op, or at the start of a block.
struct Place {
  /// Of two places that dominate an op, the later has the greater number.
  unsigned number = 0;
  Block *block = nullptr;
  Operation *after = nullptr;

  bool operator<(const Place &other) const { return number < other.number; }
};

class Hoister {
public:
  void plan(Region &region, Place floor) {
    if (region.empty())
      return;
    for (Block &block : ForwardDominanceIterator<>::makeIterable(region)) {
      Place start = {++clock, &block, nullptr};
      for (Value argument : block.getArguments())
        earliest[argument] = start;
      if (!floor.block || !alwaysEnters(region.getParentOp()))
        floor = start;
      for (Operation &op : block) {
        // An assertion may be what proves a constraint, or guards its operands.
        unsigned before = assertions;
        plan(&op, floor);
        if (assertions != before)
          floor = {clock, &block, &op};
      }
    }
  }

  DenseSet<Operation *> apply() {
    // The operands that constraints need, found from the last op to the first.
    DenseSet<Operation *> needed;
    for (auto [op, place] : llvm::reverse(moves))
      if (isConstraint(op) || needed.contains(op)) {
        needed.insert(op);
        for (Value operand : op->getOperands())
          needed.insert(operand.getDefiningOp());
      }
    // Ops that go to one place keep their order.
    DenseMap<unsigned, Operation *> lastAt;
    DenseSet<Operation *> moved;
    for (auto [op, place] : moves) {
      if (!needed.contains(op))
        continue;
      Operation *&last =
          lastAt.try_emplace(place.number, place.after).first->second;
      Block::iterator target =
          last ? std::next(last->getIterator()) : place.block->begin();
      if (target != op->getIterator()) {
        moved.insert(op);
        op->moveBefore(place.block, target);
      }
      last = op;
    }
    return moved;
  }

private:
  void plan(Operation *op, Place floor) {
    for (Region &region : op->getRegions())
      plan(region, floor);
    assertions += getAssertedCondition(op) != nullptr;
    Place place = {++clock, op->getBlock(), op};
    if (isConstraint(op) || canMove(op)) {
      place = floor;
      for (Value operand : op->getOperands())
        place = std::max(place, earliest.lookup(operand));
      moves.emplace_back(op, place);
    }
    for (Value result : op->getResults())
      earliest[result] = place;
  }

  unsigned clock = 0, assertions = 0;
  DenseMap<Value, Place> earliest;
  SmallVector<std::pair<Operation *, Place>> moves;
};

} // namespace

bool tir::alwaysRuns(Operation *op) {
  for (; op->getBlock()->isEntryBlock(); op = op->getParentOp()) {
    if (isa<FunctionOpInterface>(op->getParentOp()))
      return true;
    if (!alwaysEnters(op->getParentOp()))
      break;
  }
  return false;
}

DenseSet<Operation *> tir::hoistConstraints(ModuleOp module) {
  Hoister hoister;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto function = dyn_cast<FunctionOpInterface>(op);
    if (function)
      hoister.plan(function.getFunctionBody(), Place());
    return function || isa<shape::FunctionLibraryOp>(op)
               ? WalkResult::skip()
               : WalkResult::advance();
  });
  return hoister.apply();
}
