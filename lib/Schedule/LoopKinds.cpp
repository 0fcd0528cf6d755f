//===- LoopKinds.cpp - parallel, vectorize and unroll ---------------------===//

#include "Edit.h"

#include "tir/Schedule/Primitives.h"

using namespace mlir;
using namespace mlir::tir;

/// 1. The loop is serial.
/// 2. The new kind is true, as `checkLoopKinds` judges it.
static Outcome<> setKind(RewriterBase &rewriter, ForOp loop, LoopKind kind) {
  if (loop.getKind() != LoopKind::Serial)
    return refuse(loop) << "is already " << loop.getKind();
  Edit edit(rewriter, loop);
  edit.modify(loop, [&] { loop.setKind(kind); });
  return edit.commit(/*preface=*/"");
}

Outcome<> tir::parallel(RewriterBase &rewriter, ForOp loop) {
  return setKind(rewriter, loop, LoopKind::Parallel);
}

Outcome<> tir::vectorize(RewriterBase &rewriter, ForOp loop) {
  return setKind(rewriter, loop, LoopKind::Vectorized);
}

Outcome<> tir::unroll(RewriterBase &rewriter, ForOp loop) {
  return setKind(rewriter, loop, LoopKind::Unrolled);
}
