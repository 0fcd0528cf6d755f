//===- AnnotateLoops.cpp - What LLVM should know of loops -----------------===//

#include "tir/Codegen/Passes.h"

#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tir {
#define GEN_PASS_DEF_ANNOTATELOOPSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// With this many multiply-adds, the loop's own counting is negligible.
static constexpr unsigned kRegisterTileOps = 6;

/// The rules unroll all the vector code that gains by it.
static bool isRolledByRule(scf::ForOp loop) {
  auto function = loop->getParentOfType<FunctionOpInterface>();
  return function && function->hasAttr(kKernelAttr) &&
         loop.walk([](Operation *op) {
               return llvm::any_of(op->getOperandTypes(),
                                   llvm::IsaPred<VectorType>)
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

/// Whether `loop` stores scalars under a branch, and at places that it loads.
/// LLVM would take a vector apart for each of them.
static bool isGuardedScatter(scf::ForOp loop) {
  auto isLoaded = [&](Value index) {
    SetVector<Value> sources;
    sources.insert(index);
    for (size_t next = 0; next < sources.size(); ++next) {
      Operation *op = sources[next].getDefiningOp();
      if (!op || !loop->isAncestor(op))
        continue;
      if (isa<memref::LoadOp>(op))
        return true;
      sources.insert_range(op->getOperands());
    }
    return false;
  };
  for (auto branch : loop.getOps<scf::IfOp>())
    for (auto store : branch.thenBlock()->getOps<memref::StoreOp>())
      if (llvm::any_of(store.getIndices(), isLoaded))
        return true;
  return false;
}

static void annotateLoop(scf::ForOp loop) {
  MLIRContext *context = loop.getContext();
  auto yes = BoolAttr::get(context, true);
  LLVM::LoopUnrollAttr unroll;
  LLVM::LoopVectorizeAttr vectorize;
  if (llvm::hasNItemsOrMore(loop.getOps<vector::FMAOp>(), kRegisterTileOps) ||
      isRolledByRule(loop))
    unroll = LLVM::LoopUnrollAttr::get(context, /*disable=*/yes, {}, {}, {}, {},
                                       {}, {});
  else if (isGuardedScatter(loop))
    vectorize = LLVM::LoopVectorizeAttr::get(context, /*disable=*/yes, {}, {},
                                             {}, {}, {}, {});
  else
    return;
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, vectorize, {}, unroll, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

namespace {
struct AnnotateLoops : tir::impl::AnnotateLoopsPassBase<AnnotateLoops> {
  void runOnOperation() override { getOperation().walk(annotateLoop); }
};
} // namespace
