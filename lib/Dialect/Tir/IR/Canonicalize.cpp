//===- Canonicalize.cpp - Folders and canonicalization patterns -----------===//
//
// Loops and blocks are kept even when they are trivial: schedules name them.
//
//===----------------------------------------------------------------------===//

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::tir;

/// Moves constant operands into the map.
static LogicalResult foldConstantSymbols(IndexedOpInterface op,
                                         PatternRewriter &rewriter) {
  if (llvm::none_of(op.getSymbols(), [](Value symbol) {
        return getConstantIntValue(symbol).has_value();
      }))
    return rewriter.notifyMatchFailure(op, "no operand is constant");
  SmallVector<IndexExpr> exprs = op.getExprs();
  for (IndexExpr &expr : exprs) {
    expr = expr.mapLeaves([](const Atom &leaf) -> IndexExpr {
      if (std::optional<int64_t> value = getConstantIntValue(leaf.getValue()))
        return *value;
      return leaf;
    });
    if (!expr.isValid())
      return rewriter.notifyMatchFailure(op, "the result would overflow");
  }
  rewriter.modifyOpInPlace(op, [&] { op.setExprs(exprs); });
  return success();
}

LogicalResult ForOp::canonicalize(ForOp op, PatternRewriter &rewriter) {
  return foldConstantSymbols(op, rewriter);
}

LogicalResult BlockOp::canonicalize(BlockOp op, PatternRewriter &rewriter) {
  return foldConstantSymbols(op, rewriter);
}

LogicalResult IfOp::canonicalize(IfOp op, PatternRewriter &rewriter) {
  return foldConstantSymbols(op, rewriter);
}

LogicalResult LoadOp::canonicalize(LoadOp op, PatternRewriter &rewriter) {
  return foldConstantSymbols(op, rewriter);
}

LogicalResult StoreOp::canonicalize(StoreOp op, PatternRewriter &rewriter) {
  return foldConstantSymbols(op, rewriter);
}

LogicalResult IndexOp::canonicalize(IndexOp op, PatternRewriter &rewriter) {
  return foldConstantSymbols(op, rewriter);
}

OpFoldResult IndexOp::fold(FoldAdaptor) {
  IndexExpr expr = getExpr();
  if (std::optional<int64_t> constant = expr.asConstant())
    return IntegerAttr::get(getType(), *constant);
  if (Value variable = expr.asVariable())
    return variable;
  return {};
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return rewriter.notifyMatchFailure(op, "the check may fail");
  rewriter.eraseOp(op);
  return success();
}
