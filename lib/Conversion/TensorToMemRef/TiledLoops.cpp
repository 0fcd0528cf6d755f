//===- TiledLoops.cpp - Loops that update a tensor in place ---------------===//
//
// The whole canonicalizer would also change the ops of functions that have no
// such loop, and fold what hides a memref's owner.
//
//===----------------------------------------------------------------------===//

#include "TiledLoops.h"

#include "Conversion/RewriteOnly.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::tir;

template <typename TypeTy>
static SmallVector<Operation *> findLoopsThatCarry(func::FuncOp function) {
  SmallVector<Operation *> loops;
  function.walk([&](Operation *op) {
    if (isa<scf::ForOp, scf::ForallOp>(op) &&
        llvm::any_of(op->getResultTypes(), llvm::IsaPred<TypeTy>))
      loops.push_back(op);
  });
  return loops;
}

void tir::resolveTileSizes(func::FuncOp function) {
  if (findLoopsThatCarry<TensorType>(function).empty())
    return;
  SmallVector<Operation *> dims;
  function.walk([&](tensor::DimOp dim) { dims.push_back(dim); });
  RewritePatternSet patterns(function.getContext());
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  scf::populateSCFForLoopCanonicalizationPatterns(patterns);
  tensor::DimOp::getCanonicalizationPatterns(patterns, function.getContext());
  rewriteOnly(dims, std::move(patterns));
}

/// Whether `tensor` is small, and gets a buffer of its own in `body`.
static bool isSmallAndNew(Value tensor, Block *body) {
  constexpr int64_t kMaxElements = 1024;
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !type.hasStaticShape() || type.getNumElements() > kMaxElements ||
      tensor.getParentBlock() != body)
    return false;
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!op)
    return false;
  Value start = op.getTiedOpOperand(cast<OpResult>(tensor))->get();
  return start.getDefiningOp<tensor::EmptyOp>() ||
         start.getDefiningOp<linalg::FillOp>();
}

void tir::carryInPlace(func::FuncOp function) {
  function.walk([](scf::ForOp loop) {
    Operation *end = loop.getBody()->getTerminator();
    OpBuilder builder(end);
    for (auto [next, carried] :
         llvm::zip_equal(end->getOpOperands(), loop.getRegionIterArgs()))
      if (Value tensor = next.get(); isSmallAndNew(tensor, loop.getBody()))
        next.set(linalg::CopyOp::create(builder, tensor.getLoc(), tensor,
                                        Value(carried))
                     .getResult(0));
  });
}

void tir::dropCarriedBuffers(func::FuncOp function) {
  SmallVector<Operation *> loops = findLoopsThatCarry<BaseMemRefType>(function);
  if (loops.empty())
    return;
  RewritePatternSet patterns(function.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, function.getContext());
  rewriteOnly(loops, std::move(patterns));
}
