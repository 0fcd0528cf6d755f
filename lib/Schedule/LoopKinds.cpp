//===- LoopKinds.cpp - parallel, vectorize, unroll and bind ---------------===//

#include "Edit.h"

#include "tir/Schedule/Primitives.h"

using namespace mlir;
using namespace mlir::tir;

/// 1. The loop is not bound to another index.
/// 2. The new kind is true, as `checkLoopKinds` judges it.
static Outcome<> setKind(RewriterBase &rewriter, ForOp loop, LoopKind kind,
                         std::optional<StringRef> thread = {}) {
  if (loop.getThread() && loop.getThread() != thread)
    return refuse(loop) << "is already bound to " << *loop.getThread();
  Edit edit(rewriter, loop);
  edit.modify(loop, [&] {
    loop.setKind(kind);
    loop.setThread(thread);
  });
  return edit.commit(/*preface=*/"");
}

Outcome<> tir::parallel(RewriterBase &rewriter, ForOp loop) {
  return setKind(rewriter, loop, LoopKind::Parallel);
}

Outcome<> tir::vectorize(RewriterBase &rewriter, ForOp loop) {
  return setKind(rewriter, loop, LoopKind::Vectorized);
}

Outcome<> tir::bind(RewriterBase &rewriter, ForOp loop, StringRef thread) {
  if (!isThreadName(thread))
    return refuse(loop)
           << "cannot be bound to \"" << thread
           << "\": expected blockIdx, threadIdx or vthread, with .x, .y or .z";
  return setKind(rewriter, loop, LoopKind::Bound, thread);
}

Outcome<> tir::unroll(RewriterBase &rewriter, ForOp loop) {
  return setKind(rewriter, loop, LoopKind::Unrolled);
}
