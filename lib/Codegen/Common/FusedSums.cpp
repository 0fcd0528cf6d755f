//===- FusedSums.cpp - Where a multiply may fuse with an add --------------===//
//
// A fused product is not rounded. In a map, another use of the same product
// would be, and `x * c - max(x * c)` could then be above 0. A reduction may
// change its rounding anyway.
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tir;

static bool isFloatSum(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp>(op) &&
         isa<Float32Type, Float64Type>(op->getResult(0).getType());
}

/// Whether `loop` adds several terms into the element that `store` writes, and
/// nothing looks at the sum in between.
static bool accumulates(ForOp loop, const Access &store) {
  bool moves = llvm::any_of(store.indices, [&](const IndexExpr &index) {
    return index.anyValue(
        [&](Value value) { return variesIn(value, loop->getBlock()); });
  });
  if (getInterval(loop.getExtent()).isWithin(0, 1) || moves)
    return false;
  return llvm::all_of(store.buffer.getUsers(), [&](Operation *user) {
    return !loop->isAncestor(user) || user->getNumResults() == 0 ||
           !getBufferOperand(user) || collectAccesses(user).front().reduction;
  });
}

/// Whether `store` is the update of a reduction with more than one term.
static bool isAccumulation(const Access &store) {
  if (!store.reduction)
    return false;
  // Reduce loops that are fused with others show only in the block.
  if (auto block = store.op->getParentOfType<BlockOp>())
    for (auto [variable, iterator] :
         llvm::zip_equal(block.getBody()->getArguments(), block.getIterators()))
      if (iterator.isReduce && iterator.extent != 1 &&
          llvm::none_of(
              collectAccesses(store.op, block.getBody()).front().indices,
              [&, variable = variable](const IndexExpr &index) {
                return index.uses(variable);
              }))
        return true;
  return llvm::any_of(store.domain.loops, [&](const Domain::Loop &loop) {
    // The inner loops may run through a tile of sums.
    Access tile = store;
    for (IndexExpr &index : tile.indices)
      index = index.mapLeaves([&](const Atom &leaf) {
        ForOp inner = ForOp::getOwner(leaf.getValue());
        return inner && loop.op->isProperAncestor(inner) ? IndexExpr(0) : leaf;
      });
    return accumulates(loop.op, tile);
  });
}

/// Flags the additions from `load` to the store of its update.
static void allowFusion(LoadOp load) {
  if (!load->hasOneUse() || !isFloatSum(*load->user_begin()))
    return;
  SmallVector<arith::ArithFastMathInterface> sums;
  Operation *next = *load->user_begin();
  for (; isFloatSum(next) && next->hasOneUse(); next = *next->user_begin())
    if (!findFusedProduct(next) &&
        llvm::any_of(next->getOperands(), [](Value operand) {
          return operand.getDefiningOp<arith::MulFOp>();
        }))
      sums.emplace_back(next);
  if (sums.empty() || !isa<StoreOp>(next) ||
      collectAccesses(load).front().reduction != next ||
      !isAccumulation(collectAccesses(next).front()))
    return;
  for (arith::ArithFastMathInterface sum : sums)
    sum->setAttr(sum.getFastMathAttrName(),
                 arith::FastMathFlagsAttr::get(
                     sum.getContext(), sum.getFastMathFlagsAttr().getValue() |
                                           arith::FastMathFlags::contract));
}

void tir::allowFusedSums(Operation *root) { root->walk(allowFusion); }

OpOperand *tir::findFusedProduct(Operation *op) {
  if (!isFloatSum(op) ||
      !bitEnumContainsAll(cast<arith::ArithFastMathInterface>(op)
                              .getFastMathFlagsAttr()
                              .getValue(),
                          arith::FastMathFlags::contract))
    return nullptr;
  for (OpOperand &operand : llvm::reverse(op->getOpOperands()))
    if (operand.get().getDefiningOp<arith::MulFOp>() &&
        operand.get().hasOneUse())
      return &operand;
  return nullptr;
}
