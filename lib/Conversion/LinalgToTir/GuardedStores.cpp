//===- GuardedStores.cpp - An update that may leave its element -----------===//

#include "GuardedStores.h"

#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "tir/Dialect/Tir/Analysis/Access.h"

using namespace mlir;
using namespace mlir::tir;

/// An empty branch on the condition of `choice`, just before it. It is tir's if
/// that compares indices, so that it can become the bounds of a loop.
static Block *createGuard(scf::IfOp choice) {
  ImplicitLocOpBuilder b(choice.getLoc(), choice);
  Domain inner = Domain::of(choice.thenYield(), choice->getBlock());
  inner.guards.pop_back_n(Domain::of(choice).guards.size());
  if (inner.uncertain == &choice.getThenRegion() ||
      !llvm::all_of(inner.guards,
                    [](const Condition &each) { return isRobust(each.expr); }))
    return scf::IfOp::create(b, choice.getCondition()).thenBlock();
  for (Condition &guard : inner.guards)
    guard.expr = toStorable(guard.expr, choice);
  return IfOp::create(b, inner.guards, /*withElse=*/false).getThenBlock();
}

void tir::guardStore(BlockOp block) {
  Block *body = block.getBody();
  auto store = dyn_cast_if_present<StoreOp>(body->back().getPrevNode());
  auto choice = store ? store.getValue().getDefiningOp<scf::IfOp>() : nullptr;
  if (!choice || choice != store->getPrevNode() || !choice->hasOneUse() ||
      choice.getNumResults() != 1 ||
      !llvm::hasSingleElement(*choice.elseBlock()))
    return;
  auto old = choice.elseYield().getOperand(0).getDefiningOp<LoadOp>();
  if (!old || old->getBlock() != body || old.getBuffer() != store.getBuffer() ||
      old.getExprs() != store.getExprs() ||
      llvm::count_if(collectAccesses(block), std::mem_fn(&Access::isWrite)) !=
          1)
    return;

  Operation *end = createGuard(choice)->getTerminator();
  Value updated = choice.thenYield().getOperand(0);
  inlineBody(choice.thenBlock(), end);
  store->moveBefore(end);
  store.getValueMutable().set(updated);
  choice.erase();
  Block *guarded = end->getBlock();
  auto loads = llvm::to_vector(body->getOps<LoadOp>());
  for (LoadOp load : llvm::reverse(loads))
    if (llvm::all_of(load->getUsers(), [&](Operation *user) {
          return guarded->findAncestorOpInBlock(*user);
        }))
      load->moveBefore(&guarded->front());
}
