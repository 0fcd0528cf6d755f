//===- Stages.cpp - Tidying and delaying stages ---------------------------===//

#include "Stages.h"

#include "Dialect/Tir/Analysis/IndexValues.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::tir;

SmallVector<Block *> tir::getFusibleBlocks(func::FuncOp function) {
  SmallVector<Block *> blocks;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp, scf::ForallOp,
             scf::ParallelOp, scf::ExecuteRegionOp, scf::IndexSwitchOp>(op))
      return WalkResult::skip();
    for (Region &region : op->getRegions())
      llvm::append_range(blocks, llvm::make_pointer_range(region));
    return WalkResult::advance();
  });
  return blocks;
}

void tir::tidyBlock(BlockOp block) {
  block.getBody()->walk([&](IndexedOpInterface op) {
    SmallVector<IndexExpr> exprs = op.getExprs();
    for (IndexExpr &expr : exprs) {
      IndexExpr simpler = simplify(expr.mapLeaves([&](const Atom &leaf) {
        auto index = leaf.getValue().getDefiningOp<IndexOp>();
        return index && block->isAncestor(index) ? index.getExpr() : leaf;
      }));
      expr = simpler.isValid() ? simpler : expr;
    }
    op.setExprs(exprs);
  });

  SmallVector<LoadOp> loads;
  for (Operation &op : llvm::make_early_inc_range(*block.getBody())) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load) {
      if (!isMemoryEffectFree(&op))
        loads.clear();
      continue;
    }
    auto *equal = llvm::find_if(loads, [&](LoadOp other) {
      return other.getBuffer() == load.getBuffer() &&
             other.getExprs() == load.getExprs();
    });
    if (equal == loads.end())
      loads.push_back(load);
    else
      load.replaceAllUsesWith(equal->getResult());
  }
  block.getBody()->walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (op->getNumResults() != 0 && isOpTriviallyDead(op))
          op->erase();
      });
}

bool tir::canDelay(Aliasing &aliasing, const Stage &stage, Operation *point) {
  // Keeps the work on a long function linear.
  constexpr int64_t kMaxPassedOps = 256;
  if (findCheck(stage.nest, stage.nest))
    return false;
  Accesses own = collectAccesses(stage.nest);
  int64_t count = 0;
  for (Operation *op = stage.nest->getNextNode(); op != point;
       op = op->getNextNode()) {
    if (++count > kMaxPassedOps)
      return false;
    for (const Access &other : collectAccesses(op))
      for (const Access &access : own)
        if (!access.isWrite && other.isWrite &&
            aliasing.mayAlias(access.buffer, other.buffer))
          return false;
  }
  return true;
}
