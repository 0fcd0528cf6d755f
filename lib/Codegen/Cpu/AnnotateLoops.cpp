//===- AnnotateLoops.cpp - What LLVM should know of loops -----------------===//

#include "tir/Codegen/Passes.h"

#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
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

static void annotateLoop(scf::ForOp loop) {
  if (!llvm::hasNItemsOrMore(loop.getOps<vector::FMAOp>(), kRegisterTileOps) &&
      !isRolledByRule(loop))
    return;
  MLIRContext *context = loop.getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/BoolAttr::get(context, true), {}, {}, {}, {}, {},
      {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

namespace {
struct AnnotateLoops : tir::impl::AnnotateLoopsPassBase<AnnotateLoops> {
  void runOnOperation() override { getOperation().walk(annotateLoop); }
};
} // namespace
