//===- TirToSCF.cpp - Lowering tir to scf, memref and arith ---------------===//

#include "tir/Conversion/Passes.h"

#include "Blocks.h"
#include "Buffers.h"
#include "Dialect/Tir/Analysis/Stage.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "TirToSCF.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CONVERTTOSCFPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static Value identity(Value value) { return value; }

static void lowerBranch(IRRewriter &rewriter, IfOp branch,
                        IndexEmitter &emitter) {
  SmallVector<Condition> conditions = branch.getConditions();
  if (conditions.empty())
    conditions.push_back({0});
  auto lowered =
      scf::IfOp::create(rewriter, branch.getLoc(), emitter.emitAll(conditions),
                        branch.getElseBlock() != nullptr);
  inlineBody(branch.getThenBlock(), lowered.thenYield());
  if (branch.getElseBlock())
    inlineBody(branch.getElseBlock(), lowered.elseYield());
  rewriter.eraseOp(branch);
}

static void lowerLoop(IRRewriter &rewriter, ForOp loop, IndexEmitter &emitter) {
  Value begin = emitter.emit(0), end = emitter.emit(loop.getExtent());
  Value step = emitter.emit(1);
  Block *body =
      hasThreads(loop)
          ? scf::ParallelOp::create(rewriter, loop.getLoc(), begin, end, step)
                .getBody()
          : scf::ForOp::create(rewriter, loop.getLoc(), begin, end, step)
                .getBody();
  loop.getInductionVar().replaceAllUsesWith(body->getArgument(0));
  inlineBody(loop.getBody(), body->getTerminator());
  rewriter.eraseOp(loop);
}

void tir::widenValues(IRRewriter &rewriter, CheckOp check) {
  Location loc = check.getLoc();
  Type i64 = rewriter.getI64Type(), f64 = rewriter.getF64Type();
  for (OpOperand &operand : check.getValuesMutable()) {
    Value value = operand.get();
    Type type = value.getType();
    if (type.isIndex())
      operand.set(arith::IndexCastOp::create(rewriter, loc, i64, value));
    else if (auto list = dyn_cast<VectorType>(type);
             list && list.getElementType().isIndex())
      operand.set(
          arith::IndexCastOp::create(rewriter, loc, list.clone(i64), value));
    else if (type.isInteger(1))
      operand.set(arith::ExtUIOp::create(rewriter, loc, i64, value));
    else if (type.isInteger() && type != i64)
      operand.set(arith::ExtSIOp::create(rewriter, loc, i64, value));
    else if (type.isFloat() && type != f64)
      operand.set(arith::ExtFOp::create(rewriter, loc, f64, value));
  }
}

/// Upstream lowers this to several blocks while it is still inside `scf.if` or
/// `scf.for`, which hold only one.
static void isolateReshape(IRRewriter &rewriter, memref::ReshapeOp op) {
  auto region = scf::ExecuteRegionOp::create(rewriter, op.getLoc(),
                                             op.getResult().getType());
  region.setNoInline(true);
  op->replaceAllUsesWith(region);
  Block *body = rewriter.createBlock(&region.getRegion());
  op->moveBefore(body, body->end());
  scf::YieldOp::create(rewriter, op.getLoc(), op.getResult());
}

static void lowerOp(Operation *op) {
  IRRewriter rewriter(op);
  IndexEmitter emitter = {rewriter, op->getLoc(), rewriter.getIndexType(),
                          identity};
  auto emitExprs = [&] {
    return llvm::map_to_vector(
        cast<IndexedOpInterface>(op).getExprs(),
        [&](const IndexExpr &expr) { return emitter.emit(expr); });
  };
  if (auto load = dyn_cast<LoadOp>(op))
    rewriter.replaceOpWithNewOp<memref::LoadOp>(op, load.getBuffer(),
                                                emitExprs());
  else if (auto store = dyn_cast<StoreOp>(op))
    rewriter.replaceOpWithNewOp<memref::StoreOp>(
        op, store.getValue(), store.getBuffer(), emitExprs());
  else if (isa<IndexOp>(op))
    rewriter.replaceOp(op, emitExprs());
  else if (auto branch = dyn_cast<IfOp>(op))
    lowerBranch(rewriter, branch, emitter);
  else if (auto loop = dyn_cast<ForOp>(op))
    lowerLoop(rewriter, loop, emitter);
  else if (auto check = dyn_cast<CheckOp>(op))
    widenValues(rewriter, check);
  else if (isa<AssumeOp>(op))
    rewriter.eraseOp(op);
  else if (auto reshape = dyn_cast<memref::ReshapeOp>(op);
           reshape && !reshape.getResult().getType().hasRank())
    isolateReshape(rewriter, reshape);
}

void tir::lowerToSCF(Operation *root) {
  // Inside out, so that an index still sees the extents of its loops.
  root->walk(lowerOp);
  root->removeAttr(kInBoundsMark);
}

namespace {
struct ConvertToSCF : tir::impl::ConvertToSCFPassBase<ConvertToSCF> {
  void runOnOperation() override {
    lowerBlocks(getOperation());
    allocateTemporaries(getOperation());
    lowerToSCF(getOperation());
  }
};
} // namespace
