//===- LowerVectorOps.cpp - What upstream's vectorizer makes --------------===//

#include "tir/Conversion/Passes.h"

#include "Conversion/RewriteOnly.h"
#include "tir/Target/Cpu.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/Iterators.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERVECTOROPSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;
using namespace mlir::vector;

/// Lowering unrolls all dimensions of a vector but the last, and LLVM takes
/// about quadratic time on the result: minutes, for twice as many.
static constexpr int64_t kMostElements = 1 << 15;

/// The same holds for the points of a contraction, which can have loops.
static void lowerToLoops(ContractionOp op) {
  SmallVector<int64_t> bounds;
  op.getIterationBounds(bounds);
  auto type = dyn_cast<VectorType>(op.getResultType());
  if (!type || type.isScalable() || op.isMasked() ||
      op.getKind() != CombiningKind::ADD ||
      ShapedType::getNumElements(bounds) <= kMostElements)
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  auto store = [&](Value vector) -> Value {
    auto own = cast<VectorType>(vector.getType());
    Value buffer = memref::AllocOp::create(
        b, MemRefType::get(own.getShape(), own.getElementType()));
    TransferWriteOp::create(b, vector, buffer,
                            SmallVector(own.getRank(), zero));
    return buffer;
  };
  SmallVector<Value> buffers = llvm::map_to_vector(op->getOperands(), store);
  linalg::ContractOp::create(b, ValueRange(buffers).drop_back(), buffers.back(),
                             op.getIndexingMaps());
  op.replaceAllUsesWith(Value(TransferReadOp::create(
      b, type, buffers.back(), SmallVector(type.getRank(), zero),
      /*padding=*/std::nullopt)));
  for (Value buffer : buffers)
    memref::DeallocOp::create(b, buffer);
  op.erase();
}

static WalkResult checkSize(Operation *op) {
  for (Type result : op->getResultTypes())
    if (auto type = dyn_cast<VectorType>(result);
        type && type.getRank() > 1 && type.getNumElements() > kMostElements)
      return emitError(op->getLoc())
             << type << " is over the limit of " << kMostElements
             << " elements; tile this op before it is vectorized";
  return WalkResult::advance();
}

/// LLVM stops the process at one, where the CPU has none.
static WalkResult checkIsFixed(Operation *op) {
  for (Type result : op->getResultTypes())
    if (auto type = dyn_cast<VectorType>(result);
        type && type.isScalable() && !isa<UnknownLoc>(op->getLoc())) {
      FailureOr<Cpu> cpu = Cpu::of(op);
      if (succeeded(cpu) && !StringRef(cpu->features).contains("+sve"))
        return emitError(op->getLoc()) << type
                                       << " is scalable, which needs a CPU "
                                          "with SVE; give it a fixed size";
    }
  return WalkResult::advance();
}

static void addUnmasking(RewritePatternSet &patterns) {
  populateVectorMaskLoweringPatternsForSideEffectingOps(patterns);
}

/// The vectorizer reads each factor of a product broadcast to all its loops.
static void addRaising(RewritePatternSet &patterns) {
  populateVectorTransferPermutationMapLoweringPatterns(patterns);
  populateVectorReductionToContractPatterns(patterns);
}

static void addReductionLowering(RewritePatternSet &patterns) {
  populateVectorContractLoweringPatterns(patterns,
                                         VectorContractLowering::OuterProduct);
  populateVectorMultiReductionLoweringPatterns(
      patterns, VectorMultiReductionLowering::InnerParallel);
  populateVectorScanLoweringPatterns(patterns);
}

static void rewriteVectorOps(func::FuncOp function,
                             void (*add)(RewritePatternSet &)) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa_and_nonnull<VectorDialect>(op->getDialect()))
      ops.push_back(op);
  });
  RewritePatternSet patterns(function.getContext());
  add(patterns);
  rewriteOnly(ops, std::move(patterns));
}

static LogicalResult lowerVectorOps(func::FuncOp function) {
  auto isHigh = [](Operation *op) {
    return isa<ContractionOp, MaskOp, MultiDimReductionOp, ScanOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (function.walk(checkIsFixed).wasInterrupted())
    return failure();
  bool hasHighOps = function.walk(isHigh).wasInterrupted();
  if (hasHighOps) {
    rewriteVectorOps(function, addUnmasking);
    rewriteVectorOps(function, addRaising);
    function.walk(lowerToLoops);
    function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
      if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<VectorType>) &&
          isOpTriviallyDead(op))
        op->erase();
    });
  }
  if (function.walk(checkSize).wasInterrupted())
    return failure();
  if (hasHighOps)
    rewriteVectorOps(function, addReductionLowering);
  return success();
}

namespace {
struct LowerVectorOps : tir::impl::LowerVectorOpsPassBase<LowerVectorOps> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(lowerVectorOps(function)))
        return signalPassFailure();
  }
};
} // namespace
