//===- Unroll.cpp - Replacing loops by copies of their bodies -------------===//

#include "tir/Codegen/Passes.h"

#include "Blocks.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Dialect/Tir/Utils/Regions.h"
#include "Loops.h"

#include "Dialect/Tir/Analysis/Claims.h"

namespace mlir::tir {
#define GEN_PASS_DEF_UNROLLPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static void writeOutIterations(ForOp loop, int64_t extent) {
  OpBuilder builder(loop);
  for (int64_t iteration = 0; iteration < extent; ++iteration) {
    auto copy = cast<ForOp>(builder.clone(*loop));
    replaceVariable(copy.getInductionVar(), iteration);
    inlineBody(copy.getBody(), copy);
    copy.erase();
  }
  loop.erase();
}

void tir::unrollLoops(Operation *root) {
  // Partitioning can take a loop past the limit; it is still right as a loop.
  root->walk([](ForOp loop) {
    std::optional<int64_t> extent = loop.getExtent().asConstant();
    if (loop.getKind() == LoopKind::Unrolled && extent &&
        !checkLoopForm(loop).isRefused())
      writeOutIterations(loop, *extent);
  });
}

namespace {
struct Unroll : tir::impl::UnrollPassBase<Unroll> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    lowerBlocks(module);
    unrollLoops(module);
    // Guards that mixed an unrolled variable with a lane are now constant
    // bounds.
    simplifyGuards(module, /*useSolver=*/false);
    splitAtGuards(module);
    simplifyGuards(module, /*useSolver=*/false);
  }
};
} // namespace
