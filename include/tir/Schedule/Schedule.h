//===- Schedule.h - The primitives, with handles and a trace ----*- C++ -*-===//

#ifndef TIR_SCHEDULE_SCHEDULE_H
#define TIR_SCHEDULE_SCHEDULE_H

#include "tir/Schedule/Primitives.h"
#include "tir/Schedule/Trace.h"

#include <memory>

namespace mlir::tir {

/// Refers to a loop or block for as long as that exists. To use it after that,
/// or in another schedule, is an error and never a dangling pointer.
template <typename OpTy>
class Handle {
  friend class Schedule;
  Handle(std::shared_ptr<const void> owner, unsigned id)
      : owner(std::move(owner)), id(id) {}

  std::shared_ptr<const void> owner;
  unsigned id;
};

using LoopHandle = Handle<ForOp>;
using BlockHandle = Handle<BlockOp>;
using LoopHandles = SmallVector<LoopHandle>;

/// Schedules the IR under an op in place, and records the steps. Primitives.h
/// describes each method. The IR must not lose loops or blocks by other means
/// while handles to them are in use.
class Schedule {
public:
  explicit Schedule(Operation *root);
  /// Goes on from where `other` is, on the copy of its root that `mapping`
  /// describes. The handles that `other` has made so far work in both.
  Schedule(const Schedule &other, const IRMapping &mapping);
  Schedule(const Schedule &) = delete;
  Schedule &operator=(const Schedule &) = delete;
  ~Schedule();

  const Trace &getTrace() const;
  /// Tells `listener`, which may be null, of every change from now on.
  void setListener(OpBuilder::Listener *listener);

  /// A handle to an op under the root.
  LoopHandle getHandle(ForOp loop);
  BlockHandle getHandle(BlockOp block);
  Outcome<ForOp> get(const LoopHandle &loop) const;
  Outcome<BlockOp> get(const BlockHandle &block) const;

  Outcome<BlockHandle> getBlock(const Query &query);
  Outcome<LoopHandle> getLoop(const Query &query);
  Outcome<LoopHandles> getLoops(const BlockHandle &block);

  Outcome<LoopHandles> split(const LoopHandle &loop,
                             ArrayRef<std::optional<int64_t>> factors);
  Outcome<LoopHandle> fuse(ArrayRef<LoopHandle> loops);
  Outcome<> reorder(ArrayRef<LoopHandle> loops);

  Outcome<> computeAt(const BlockHandle &block, const LoopHandle &loop,
                      bool preserveUnitLoops = false);
  Outcome<> reverseComputeAt(const BlockHandle &block, const LoopHandle &loop,
                             bool preserveUnitLoops = false);

  Outcome<BlockHandle> cacheRead(const BlockHandle &block, uint64_t index,
                                 Scope scope,
                                 const std::optional<LoopHandle> &at = {});
  Outcome<BlockHandle> cacheWrite(const BlockHandle &block, uint64_t index,
                                  Scope scope,
                                  const std::optional<LoopHandle> &at = {});

  Outcome<BlockHandle> decomposeReduction(const BlockHandle &block,
                                          const LoopHandle &loop);

  Outcome<> parallel(const LoopHandle &loop);
  Outcome<> vectorize(const LoopHandle &loop);
  Outcome<> unroll(const LoopHandle &loop);

private:
  class State;
  class Call;

  std::unique_ptr<State> state;
};

} // namespace mlir::tir

#endif // TIR_SCHEDULE_SCHEDULE_H
