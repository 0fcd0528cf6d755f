//===- KernelOps.cpp - Ops that upstream lowers badly for a GPU -----------===//

#include "KernelOps.h"

#include "Codegen/Common/LegalizeFloats.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::tir;

template <typename From, typename To>
static void useInstruction(Operation *root) {
  root->walk([](From op) {
    if (LLVM::isCompatibleType(op.getType()))
      IRRewriter(op).replaceOpWithNewOp<To>(op, op.getType(), op->getOperands(),
                                            ArrayRef<NamedAttribute>());
  });
}

/// Upstream would call libdevice for these, which takes the CUDA toolkit.
static void useInstructions(Operation *root) {
  useInstruction<arith::MaxNumFOp, LLVM::MaxNumOp>(root);
  useInstruction<arith::MinNumFOp, LLVM::MinNumOp>(root);
  useInstruction<math::FmaOp, LLVM::FMAOp>(root);
  useInstruction<math::TruncOp, LLVM::FTruncOp>(root);
  // And it would give the 32-bit function an integer of any width.
  root->walk([](math::AbsIOp op) {
    IRRewriter b(op);
    Value zero =
        arith::ConstantOp::create(b, op.getLoc(), b.getZeroAttr(op.getType()));
    b.replaceOpWithNewOp<arith::MaxSIOp>(
        op, op.getOperand(),
        arith::SubIOp::create(b, op.getLoc(), zero, op.getOperand()));
  });
}

/// The first half of `--convert-vector-to-llvm`. The second does not know the
/// address spaces of a GPU, and `--convert-gpu-to-nvvm` does its work.
static void simplifyVectorOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk([&](Operation *op) {
    if (isa_and_nonnull<vector::VectorDialect>(op->getDialect()) &&
        !isa<vector::LoadOp, vector::StoreOp, vector::ToElementsOp,
             vector::FromElementsOp, vector::ExtractOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  RewritePatternSet patterns(root->getContext());
  vector::populateVectorBroadcastLoweringPatterns(patterns);
  vector::populateVectorContractLoweringPatterns(
      patterns, vector::VectorContractLowering::OuterProduct);
  vector::populateVectorMaskMaterializationPatterns(
      patterns, /*force32BitVectorIndices=*/false);
  vector::populateVectorMaskOpLoweringPatterns(patterns);
  vector::populateVectorRankReducingFMAPattern(patterns);
  vector::populateVectorShapeCastLoweringPatterns(patterns);
  vector::populateVectorTransferLoweringPatterns(patterns,
                                                 /*maxTransferRank=*/1);
  vector::populateVectorTransposeLoweringPatterns(
      patterns, vector::VectorTransposeLowering::EltWise);
  (void)applyPatternsGreedily(root, std::move(patterns));
}

void tir::prepareKernelOps(Operation *root) {
  simplifyVectorOps(root);
  legalizeFloatOps(root);
  useInstructions(root);
}

template <typename To>
static void replaceCalls(Operation *root, StringRef name) {
  root->walk([&](LLVM::CallOp call) {
    StringRef callee = call.getCallee().value_or("");
    if (callee.consume_front(name) && (callee.empty() || callee == "f"))
      IRRewriter(call).replaceOpWithNewOp<To>(call, call.getResultTypes(),
                                              call.getArgOperands(),
                                              ArrayRef<NamedAttribute>());
  });
}

void tir::finishKernelOps(Operation *root) {
  // Upstream does not let these instructions through.
  replaceCalls<LLVM::CopySignOp>(root, "__nv_copysign");
  replaceCalls<LLVM::FAbsOp>(root, "__nv_fabs");
  replaceCalls<LLVM::FCeilOp>(root, "__nv_ceil");
  replaceCalls<LLVM::FFloorOp>(root, "__nv_floor");
  replaceCalls<LLVM::RoundEvenOp>(root, "__nv_rint");
  replaceCalls<LLVM::SqrtOp>(root, "__nv_sqrt");
}
