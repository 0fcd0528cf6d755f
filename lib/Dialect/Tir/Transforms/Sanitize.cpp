//===- Sanitize.cpp - Run-time checks of accesses, and poison -------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Lowering.h"

#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Claims.h"
#include "tir/Dialect/Tir/Analysis/Coverage.h"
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

static bool isSignedDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp,
             arith::CeilDivSIOp>(op);
}

bool tir::mayTrap(Operation *op) {
  return (isSignedDivision(op) ||
          isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op)) &&
         isElementType(op->getOperand(0).getType()) &&
         getConstantIntValue(op->getOperand(1)).value_or(0) <= 0;
}

static void checkDivision(Operation *op) {
  if (!mayTrap(op))
    return;
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Type type = lhs.getType();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  auto differs = [&](Value value, const APInt &number) -> Value {
    return arith::CmpIOp::create(
        builder, arith::CmpIPredicate::ne, value,
        arith::ConstantOp::create(builder, IntegerAttr::get(type, number)));
  };
  Value isDefined = differs(rhs, APInt::getZero(width));
  if (isSignedDivision(op))
    isDefined = arith::AndIOp::create(
        builder, isDefined,
        arith::OrIOp::create(builder, differs(rhs, APInt::getAllOnes(width)),
                             differs(lhs, APInt::getSignedMinValue(width))));
  CheckOp::create(builder, isDefined, "cannot divide {} by {}",
                  ValueRange{lhs, rhs});
}

static TypedAttr getPoison(Type type) {
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat::getNaN(real.getFloatSemantics()));
  unsigned width = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type,
                          APInt::getSplat(64, APInt(8, 0xA5)).trunc(width));
}

static bool isWrittenBeforeRead(AllocBufferOp alloc) {
  Accesses accesses = collectAccessesTo(alloc);
  return isPlainTemporary(alloc) &&
         llvm::all_of(accesses, [&](const Access &access) {
           return access.isWrite ||
                  isWrittenEarlier(access, accesses, alloc->getBlock());
         });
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
      if (onlyTemporaries &&
          !(buffer && buffer->get().getDefiningOp<AllocBufferOp>()))
        return;
      if (!buffer)
        checkDivision(op);
      else if (!onlyUnproved || !staysInBounds(collectAccesses(op).front()))
        checkAccess(op);
    });
  }
};

struct PoisonBuffers : tir::impl::PoisonBuffersPassBase<PoisonBuffers> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](AllocBufferOp alloc) {
      // LLVM does not look into a kernel, so it cannot tell what is unwritten.
      if (!onlyUnproved || !(isWrittenBeforeRead(alloc) ||
                             llvm::any_of(alloc->getUsers(), isKernelCall)))
        poison(alloc);
    });
  }
};

} // namespace
