//===- WidenBuffers.cpp - Converting an element once, not at each use -----===//

#include "tir/Codegen/Passes.h"

#include "Dialect/Tir/Analysis/Stage.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::tir {
#define GEN_PASS_DEF_WIDENBUFFERSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// Whether `user` stores an element, or loads one only to extend it to `f32`.
static bool suitsWideElements(Operation *user) {
  if (!isa<LoadOp>(user))
    return isa<StoreOp>(user);
  return llvm::all_of(user->getUsers(), [](Operation *next) {
    return isa<arith::ExtFOp>(next) && next->getResult(0).getType().isF32();
  });
}

/// Whether all the lanes of a vectorized loop read one element.
static bool isBroadcastRead(const Access &access) {
  return !access.isWrite &&
         llvm::any_of(access.domain.loops, [&](Domain::Loop loop) {
           return loop.op.getKind() == LoopKind::Vectorized &&
                  !uses(access, loop.variable);
         });
}

static void widenBuffer(AllocBufferOp alloc) {
  Type element = alloc.getType().getElementType();
  if (!isa<Float16Type, BFloat16Type>(element) ||
      !llvm::all_of(alloc->getUsers(), suitsWideElements) ||
      llvm::none_of(collectAccessesTo(alloc), isBroadcastRead))
    return;
  Type f32 = Float32Type::get(alloc.getContext());
  alloc.getBuffer().setType(MemRefType::get(alloc.getType().getShape(), f32));
  for (Operation *user : alloc->getUsers()) {
    if (auto store = dyn_cast<StoreOp>(user)) {
      OpBuilder builder(store);
      store.getValueMutable().set(arith::ExtFOp::create(builder, store.getLoc(),
                                                        f32, store.getValue()));
      continue;
    }
    user->getResult(0).setType(f32);
    for (Operation *extension : llvm::to_vector(user->getUsers())) {
      extension->replaceAllUsesWith(user);
      extension->erase();
    }
  }
}

namespace {
struct WidenBuffers : tir::impl::WidenBuffersPassBase<WidenBuffers> {
  void runOnOperation() override {
    SmallVector<AllocBufferOp> allocs;
    getOperation().walk([&](AllocBufferOp alloc) { allocs.push_back(alloc); });
    llvm::for_each(allocs, widenBuffer);
  }
};
} // namespace
