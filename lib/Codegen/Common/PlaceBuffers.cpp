//===- PlaceBuffers.cpp - Moving temporaries into their loops -------------===//

#include "tir/Codegen/Passes.h"

#include "Buffers.h"

#include "Dialect/Tir/Analysis/Privacy.h"

namespace mlir::tir {
#define GEN_PASS_DEF_PLACEBUFFERSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Moves `alloc` to just before its first access in `body`.
static void place(AllocBufferOp alloc, Block *body) {
  foldSizes(alloc);
  Operation *first = nullptr;
  for (Operation *user : alloc->getUsers()) {
    Operation *op = body->findAncestorOpInBlock(*user);
    if (!first || op->isBeforeInBlock(first))
      first = op;
  }
  alloc->moveBefore(first);
}

namespace {
struct PlaceBuffers : tir::impl::PlaceBuffersPassBase<PlaceBuffers> {
  void runOnOperation() override {
    // All answers first: the legality checks asked about this very IR.
    SmallVector<std::pair<AllocBufferOp, ForOp>> placements;
    getOperation().walk([&](AllocBufferOp alloc) {
      if (ForOp loop = findPrivateLoop(alloc))
        placements.emplace_back(alloc, loop);
    });
    for (auto [alloc, loop] : placements)
      place(alloc, loop.getBody());
  }
};
} // namespace
