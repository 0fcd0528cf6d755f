//===- FreezeValues.cpp - Keeps LLVM's poison from spreading --------------===//

#include "tir/Conversion/Passes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tir {
#define GEN_PASS_DEF_FREEZEVALUESPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static bool mayBePoison(Operation *op) {
  if (!isa<LLVM::ShlOp, LLVM::AShrOp, LLVM::LShrOp>(op))
    return false;
  APInt amount;
  return !matchPattern(op->getOperand(1), m_ConstantInt(&amount)) ||
         amount.uge(
             getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth());
}

namespace {
struct FreezeValues : tir::impl::FreezeValuesPassBase<FreezeValues> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (!mayBePoison(op) || !op->getParentOfType<LLVM::LLVMFuncOp>())
        return;
      OpBuilder builder(op->getNextNode());
      auto frozen =
          LLVM::FreezeOp::create(builder, op->getLoc(), op->getResult(0));
      op->getResult(0).replaceAllUsesExcept(frozen, frozen);
    });
  }
};
} // namespace
