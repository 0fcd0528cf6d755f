// Lowers signal.correlate to one block, and leaves its schedule to tir's rules.

#include "Signal.h"

#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using tir::IndexExpr;

static void lower(example::CorrelateOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto getSize = [&](Value buffer) -> IndexExpr {
    int64_t size = cast<MemRefType>(buffer.getType()).getDimSize(0);
    if (ShapedType::isStatic(size))
      return size;
    return IndexExpr(memref::DimOp::create(b, buffer, 0).getResult());
  };
  SmallVector<tir::Iterator, 2> iterators = {
      {"vi", /*isReduce=*/false, getSize(op.getOutput()), 0},
      {"vk", /*isReduce=*/true, getSize(op.getTaps()), 0}};
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  for (tir::Iterator &iterator : iterators) {
    auto loop = tir::ForOp::create(b, iterator.name.substr(1), iterator.extent);
    iterator.binding = IndexExpr(loop.getInductionVar());
    b.setInsertionPointToStart(loop.getBody());
  }

  auto block = tir::BlockOp::create(b, "correlate", iterators);
  IndexExpr i(block.getBody()->getArgument(0)),
      k(block.getBody()->getArgument(1));
  b.setInsertionPointToStart(block.getBody());
  auto init = tir::InitOp::create(b);
  Value sample = tir::LoadOp::create(b, op.getInput(), i + k);
  Value tap = tir::LoadOp::create(b, op.getTaps(), k);
  Value sum = tir::LoadOp::create(b, op.getOutput(), i);
  sum = arith::AddFOp::create(b, sum, arith::MulFOp::create(b, sample, tap));
  tir::StoreOp::create(b, sum, op.getOutput(), i);
  b.setInsertionPointToStart(init.getBody());
  tir::StoreOp::create(b, zero, op.getOutput(), i);

  op->getParentOfType<func::FuncOp>()->setAttr(tir::kAutoScheduleAttr,
                                               b.getUnitAttr());
  op.erase();
}

namespace {
struct LowerToTir : PassWrapper<LowerToTir, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToTir)

  StringRef getArgument() const override { return "signal-to-tir"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<arith::ArithDialect, memref::MemRefDialect, tir::TirDialect>();
  }
  void runOnOperation() override { getOperation().walk(lower); }
};
} // namespace

std::unique_ptr<Pass> example::createLowerToTirPass() {
  return std::make_unique<LowerToTir>();
}
