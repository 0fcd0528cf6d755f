//===- Fusion.cpp - fuse_kernels ------------------------------------------===//

#include "Fusion.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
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

StageGraph::StageGraph(Block *body) : body(body) {
  for (Operation &op : *body) {
    std::optional<Stage> stage = Stage::ofNest(&op);
    if (!stage)
      continue;
    positions[&op] = stages.size();
    stages.push_back(*stage);
    if (!isConstant(*stage))
      continue;
    for (const Access &write : stage->writes)
      if (isPlainTemporary(write.buffer) &&
          llvm::none_of(write.buffer.getUsers(), [&](Operation *user) {
            return !op.isAncestor(user) && !isa<LoadOp, memref::DimOp>(user);
          }))
        constants.insert(write.buffer);
  }
}

Stage *StageGraph::find(Operation *op) {
  auto found = positions.find(body->findAncestorOpInBlock(*op));
  return found == positions.end() ? nullptr : &stages[found->second];
}

Stage *StageGraph::findWriter(Value buffer) {
  Stage *last = nullptr;
  if (isPlainTemporary(buffer))
    for (Operation *user : buffer.getUsers())
      if (Stage *stage = isa<StoreOp>(user) ? find(user) : nullptr)
        last = last ? std::max(last, stage) : stage;
  return last;
}

bool tir::isFrozenBuffer(Value buffer) {
  auto argument = dyn_cast<BlockArgument>(buffer);
  if (!argument)
    return false;
  auto attributes =
      argument.getOwner()->getParentOp()->getAttrOfType<DictionaryAttr>(
          kFunctionAttrs);
  auto positions =
      attributes ? attributes.getAs<ArrayAttr>("frozen_buffers") : nullptr;
  return positions &&
         llvm::is_contained(positions,
                            Builder(buffer.getContext())
                                .getI64IntegerAttr(argument.getArgNumber())) &&
         !mayBeWritten(buffer);
}

bool StageGraph::isConstant(Value buffer) const {
  Value root = getRootBuffer(buffer);
  return constants.contains(buffer) || isConstantBuffer(root) ||
         isFrozenBuffer(root);
}

bool StageGraph::isConstant(const Stage &stage) const {
  return !stage.nest
              ->walk([&](Operation *op) {
                for (Value value : op->getOperands()) {
                  bool isOwn =
                      stage.nest->isAncestor(
                          value.getParentBlock()->getParentOp()) ||
                      llvm::any_of(stage.writes, [&](const Access &write) {
                        return write.buffer == value;
                      });
                  if (!isOwn && !matchPattern(value, m_Constant()) &&
                      !(isa<MemRefType>(value.getType()) && isConstant(value)))
                    return WalkResult::interrupt();
                }
                return WalkResult::advance();
              })
              .wasInterrupted();
}

/// 1. The function is in the module, and is no kernel itself.
Outcome<> tir::fuseKernels(RewriterBase &rewriter, Operation *root,
                           StringRef name) {
  auto module = dyn_cast<ModuleOp>(root);
  auto function = module ? module.lookupSymbol<func::FuncOp>(name) : nullptr;
  if (!function || function.isExternal())
    return Refusal(root->getLoc()) << "no function is named \"" << name << '"';
  if (function->hasAttr(kKernelAttr))
    return Refusal(function.getLoc()) << '@' << name << " is a kernel already";

  Aliasing aliasing;
  // Now, since new calls would hide the answer.
  aliasing.hasDistinctArguments(function);
  Outliner outliner(rewriter, aliasing, function);
  for (Block *body : getFusibleBlocks(function)) {
    foldInits(body, /*mayBeEmpty=*/true, rewriter.getListener());
    inlineMaps(rewriter, body);
    StageGraph graph(body);
    for (const Group &group : groupStages(graph, aliasing))
      outliner.outline(group, graph);
  }
  rewriter.modifyOpInPlace(function,
                           [&] { function->removeAttr(kAutoScheduleAttr); });
  return accepted();
}
