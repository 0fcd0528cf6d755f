//===- PlainNest.cpp - The nests that fusion and the rules take -----------===//

#include "PlainNest.h"

#include "Dialect/Tir/IR/ScriptMarks.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

using namespace mlir;
using namespace mlir::tir;

static PlainNest matchBlockBody(BlockOp block) {
  Operation *inner = nullptr;
  block.getBody()->walk(
      [&](Operation *op) { inner = isa<ForOp, BlockOp>(op) ? op : inner; });
  if (inner)
    return {nullptr, inner, "is inside a block"};
  InitOp init = block.getInit();
  bool writes = false;
  for (const Access &access : collectAccesses(block)) {
    if (!access.isElement)
      return {nullptr, access.op, "may touch more than one element"};
    writes |= access.isWrite && !(init && init->isAncestor(access.op));
  }
  if (!writes)
    return {nullptr, block, "writes nothing"};
  return {block};
}

PlainNest tir::matchPlainNest(Operation *nest) {
  if (nest->hasAttr(kScheduledAttr))
    return {nullptr, nest, "has a script's schedule"};
  SmallVector<Value> variables;
  Operation *op = nest;
  while (auto loop = dyn_cast<ForOp>(op)) {
    if (loop.getKind() != LoopKind::Serial || loop->hasAttr(kAnnotationsAttr))
      return {nullptr, loop, "has a schedule already"};
    if (!llvm::hasNItems(*loop.getBody(), 2))
      return {nullptr, loop, "does not hold just one loop or block"};
    if (loop.getExtent().anyValue(
            [&](Value value) { return llvm::is_contained(variables, value); }))
      return {nullptr, loop, "has an extent that depends on an outer loop"};
    variables.push_back(loop.getInductionVar());
    op = &loop.getBody()->front();
  }
  auto block = dyn_cast<BlockOp>(op);
  if (!block)
    return {nullptr, op, "is no block, and no tir loop"};
  if (!block.getPredicate().empty())
    return {nullptr, block, "has a predicate"};
  for (const Iterator &iterator : block.getIterators()) {
    Value *found = llvm::find(variables, iterator.binding.asVariable());
    if (found != variables.end() && found->hasOneUse())
      variables.erase(found);
    else if (iterator.binding != 0)
      return {nullptr, block, "has an iterator with no loop of its own"};
  }
  if (!variables.empty())
    return {nullptr, ForOp::getOwner(variables.front()),
            "is bound to no iterator"};
  return matchBlockBody(block);
}
