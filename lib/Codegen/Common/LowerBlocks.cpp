//===- LowerBlocks.cpp - Replacing blocks by their bodies -----------------===//

#include "tir/Codegen/Passes.h"

#include "Blocks.h"
#include "Buffers.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Limits.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERBLOCKSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Replaces `op` by its body, under `conditions`.
static void inlineGuarded(Operation *op, ArrayRef<Condition> conditions) {
  Operation *point = op;
  if (!conditions.empty()) {
    OpBuilder builder(op);
    point = IfOp::create(builder, op->getLoc(), conditions)
                .getThenBlock()
                ->getTerminator();
  }
  inlineBody(&op->getRegion(0).front(), point);
  op->erase();
}

/// Hands what `storage_align` asked of `block` to its buffers.
static void moveAlignments(BlockOp block) {
  auto requests =
      dyn_cast_if_present<ArrayAttr>(getAnnotation(block, kAlignKey));
  SmallVector<Value> outputs =
      requests ? getBuffers(block, /*isWrite=*/true) : SmallVector<Value>();
  for (Attribute entry :
       requests ? requests.getValue() : ArrayRef<Attribute>()) {
    auto request = dyn_cast<ArrayAttr>(entry);
    if (!request || request.size() != 4 ||
        !llvm::all_of(request, llvm::IsaPred<IntegerAttr>))
      continue;
    uint64_t index = cast<IntegerAttr>(request[0]).getValue().getLimitedValue();
    auto alloc = index < outputs.size()
                     ? outputs[index].getDefiningOp<AllocBufferOp>()
                     : nullptr;
    if (!alloc)
      continue;
    SmallVector<Attribute> all = {request};
    if (auto earlier = alloc->getAttrOfType<ArrayAttr>(kAlignmentsMark))
      llvm::append_range(all, earlier);
    alloc->setAttr(kAlignmentsMark, ArrayAttr::get(block.getContext(), all));
  }
}

static void lowerBlock(BlockOp block) {
  moveAlignments(block);
  if (InitOp init = block.getInit())
    inlineGuarded(init, init.getConditions());
  for (auto [variable, iterator] :
       llvm::zip_equal(block.getBody()->getArguments(), block.getIterators()))
    replaceVariable(variable, iterator.binding);
  inlineGuarded(block, block.getPredicate());
}

/// Replaces upstream's ops by tir's, where the later passes rewrite them.
static void adopt(Operation *op) {
  IRRewriter rewriter(op);
  if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    rewriter.replaceOpWithNewOp<CheckOp>(op, assertion.getArg(),
                                         CheckOp::escape(assertion.getMsg()),
                                         ValueRange());
    return;
  }
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    IndexExpr expr =
        fromAffineMap(apply.getAffineMap(), apply.getOperands()).front();
    if (op->getParentOfType<ForOp>() && expr.isValid())
      rewriter.replaceOpWithNewOp<IndexOp>(op, expr);
    return;
  }
  if (!isa<memref::LoadOp, memref::StoreOp>(op))
    return;
  Value buffer = getBufferOperand(op)->get();
  if (!isElementType(getElementTypeOrSelf(buffer)) ||
      !(op->getParentOfType<ForOp>() || buffer.getDefiningOp<AllocBufferOp>()))
    return;
  if (auto store = dyn_cast<memref::StoreOp>(op))
    rewriter.replaceOpWithNewOp<StoreOp>(op, store.getValue(), buffer,
                                         getSubscripts(op));
  else
    rewriter.replaceOpWithNewOp<LoadOp>(op, buffer, getSubscripts(op));
}

static void foldArithmetic(IndexedOpInterface op) {
  SmallVector<IndexExpr> exprs = op.getExprs();
  // A `tir.index` keeps the low bits, which are the same if nothing wraps.
  auto *lookThrough = isa<ForOp, IfOp>(*op) ? resolve : resolveSubscript;
  for (IndexExpr &expr : exprs)
    if (IndexExpr resolved = simplify(lookThrough(expr, /*within=*/nullptr));
        isRobust(resolved) && resolved.getSize() <= limits::kExprSize)
      expr = toStorable(resolved, op);
  op.setExprs(exprs);
}

void tir::lowerBlocks(Operation *root, bool keepBindings) {
  root->walk([&](ForOp loop) {
    if (!keepBindings && loop.removeThreadAttr())
      loop.setKind(LoopKind::Serial);
  });
  root->walk(adopt);
  allowFusedSums(root);
  root->walk(lowerBlock);
  root->walk(foldArithmetic);
}

namespace {
struct LowerBlocks : tir::impl::LowerBlocksPassBase<LowerBlocks> {
  void runOnOperation() override { lowerBlocks(getOperation()); }
};
} // namespace
