// Lowers signal.integrate, which tir's import has left between two buffers.

#include "Signal.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

/// On tensors, so that the next bufferization allocates the result and frees
/// it.
static void lowerToLoop(example::IntegrateOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value input = op.getInput();
  Value leak = arith::ConstantOp::create(b, op.getLeakAttr());
  SmallVector<Value> start = {
      tensor::EmptyOp::create(b, tensor::getMixedSizes(b, op.getLoc(), input),
                              b.getF32Type()),
      arith::ConstantOp::create(b, b.getF32FloatAttr(0))};
  auto loop = scf::ForOp::create(b, arith::ConstantIndexOp::create(b, 0),
                                 tensor::DimOp::create(b, input, 0),
                                 arith::ConstantIndexOp::create(b, 1), start);
  b.setInsertionPointToStart(loop.getBody());
  Value i = loop.getInductionVar();
  Value kept = arith::MulFOp::create(b, leak, loop.getRegionIterArg(1));
  Value level =
      arith::AddFOp::create(b, tensor::ExtractOp::create(b, input, i), kept);
  Value levels =
      tensor::InsertOp::create(b, level, loop.getRegionIterArg(0), i);
  scf::YieldOp::create(b, ValueRange{levels, level});
  op.replaceAllUsesWith(loop.getResult(0));
  op.erase();
}

namespace {
struct LowerToLoops : PassWrapper<LowerToLoops, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToLoops)

  StringRef getArgument() const override { return "signal-to-loops"; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<arith::ArithDialect, scf::SCFDialect, tensor::TensorDialect>();
  }
  void runOnOperation() override { getOperation().walk(lowerToLoop); }
};
} // namespace

std::unique_ptr<Pass> example::createLowerToLoopsPass() {
  return std::make_unique<LowerToLoops>();
}
