//===- Layout.cpp - Which values are printed where they are used ----------===//

#include "Layout.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::tir::tvmscript;

/// Python's parser refuses expressions that are nested much deeper.
static constexpr unsigned kMaxInlinedDepth = 48;

std::optional<std::pair<Value, Value>> tvmscript::matchFloorMod(Operation *op) {
  auto product = isa<arith::SubIOp>(op)
                     ? op->getOperand(1).getDefiningOp<arith::MulIOp>()
                     : nullptr;
  auto quotient =
      product ? product.getLhs().getDefiningOp<arith::FloorDivSIOp>() : nullptr;
  if (!quotient || quotient.getLhs() != op->getOperand(0) ||
      quotient.getRhs() != product.getRhs())
    return std::nullopt;
  return std::pair<Value, Value>(quotient.getLhs(), quotient.getRhs());
}

static bool readsMemory(Operation *op) {
  return isa<LoadOp, memref::LoadOp, scf::IfOp>(op);
}

static bool isExpression(Operation *op) {
  return op->getNumResults() == 1 && isElementType(op->getResultTypes()[0]) &&
         (readsMemory(op) || isMemoryEffectFree(op));
}

/// Whether `op` is printed at each use: constants and index arithmetic are.
static bool isTransparent(Operation *op) {
  return op->hasTrait<OpTrait::ConstantLike>() ||
         (op->getResultTypes()[0].isIndex() && !readsMemory(op));
}

Layout::Layout(Block &body, const DenseSet<Operation *> &hidden)
    : hidden(hidden) {
  place(body, /*isArm=*/false);
}

void Layout::place(Block &block, bool isArm) {
  // For each op: the statements with effects that come after it.
  DenseMap<Operation *, unsigned> effectsAfter;
  unsigned effects = 0;
  for (Operation &op : llvm::reverse(block)) {
    if (hidden.contains(&op))
      continue;
    Use own = {1, &op, 0};
    bool isStatement = !isExpression(&op);
    if (!isStatement) {
      Use use = uses.lookup(op.getResult(0));
      if (use.count == 0)
        continue;
      bool staysInPlace =
          use.count == 1 && use.line->getBlock() == &block &&
          use.depth < kMaxInlinedDepth &&
          (!readsMemory(&op) || effectsAfter.lookup(use.line) == effects);
      if (isArm || isTransparent(&op) || staysInPlace)
        own = use;
    }
    if (own.line == &op) {
      effects += isStatement;
      effectsAfter[&op] = effects;
      if (!op.hasTrait<OpTrait::IsTerminator>())
        lines.insert(&op);
    }

    SmallVector<Value> operands(op.getOperands());
    if (auto mod = matchFloorMod(&op))
      operands = {mod->first, mod->second};
    for (Value operand : operands) {
      Use &use = uses[operand];
      use = {std::min(use.count + own.count, 2U), own.line, own.depth + 1};
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        place(inner, !isStatement);
  }
}
