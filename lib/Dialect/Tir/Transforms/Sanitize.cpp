//===- Sanitize.cpp - Run-time checks of accesses, and poison -------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Lowering.h"

#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/IndexValues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CHECKACCESSESPASS
#define GEN_PASS_DEF_POISONBUFFERSPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Nothing is left out for being provable: this is what tests the proofs.
static void checkAccess(Operation *op) {
  OpOperand *buffer = getBufferOperand(op);
  OpBuilder builder(op);
  Location loc = op->getLoc();
  SmallVector<Value> indices, sizes;
  Value inside;
  for (auto [index, size] :
       llvm::zip_equal(getSubscripts(op), getShape(buffer->get()))) {
    indices.push_back(toValue(index, op));
    sizes.push_back(toValue(size, op));
    // Unsigned, so that a negative index is too large.
    Value below = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ult,
                                        indices.back(), sizes.back());
    inside =
        inside ? arith::AndIOp::create(builder, loc, inside, below) : below;
  }
  if (!inside)
    return;
  SmallVector<StringRef> holes(indices.size(), "{}");
  std::string message =
      (buffer->getOperandNumber() == 0 ? "read of " : "write to ") +
      CheckOp::escape(getBufferName(buffer->get())) + "[" +
      llvm::join(holes, ", ") + "] is out of bounds for its shape " +
      llvm::join(holes, "x");
  indices.append(sizes);
  CheckOp::create(builder, loc, inside, message, indices);
}

static TypedAttr getPoison(Type type) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat::getNaN(real.getFloatSemantics()));
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type,
                          APInt::getSplat(64, APInt(8, 0xA5)).trunc(width));
}

static void poison(AllocBufferOp alloc) {
  Operation *point = alloc->getNextNode();
  OpBuilder builder(point);
  SmallVector<IndexExpr> indices;
  for (const IndexExpr &size : getShape(alloc)) {
    auto loop = ForOp::create(builder, alloc.getLoc(), "poison",
                              toStorable(size, point));
    indices.emplace_back(loop.getInductionVar());
    builder.setInsertionPointToStart(loop.getBody());
  }
  Value value = arith::ConstantOp::create(
      builder, alloc.getLoc(), getPoison(alloc.getType().getElementType()));
  StoreOp::create(builder, alloc.getLoc(), value, alloc, indices);
}

namespace {

struct CheckAccesses : tir::impl::CheckAccessesPassBase<CheckAccesses> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      OpOperand *buffer = getBufferOperand(op);
      if (buffer &&
          (!onlyTemporaries || buffer->get().getDefiningOp<AllocBufferOp>()))
        checkAccess(op);
    });
  }
};

struct PoisonBuffers : tir::impl::PoisonBuffersPassBase<PoisonBuffers> {
  void runOnOperation() override { getOperation().walk(poison); }
};

} // namespace
