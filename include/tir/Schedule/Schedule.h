//===- Schedule.h - The primitives, with handles and a trace ----*- C++ -*-===//

#ifndef TIR_SCHEDULE_SCHEDULE_H
#define TIR_SCHEDULE_SCHEDULE_H

#include "tir/Schedule/Primitives.h"
#include "tir/Schedule/Trace.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

#include <memory>

namespace mlir::tir {

/// Refers to a loop or block for as long as that exists. To use it after that,
/// or in another schedule, is an error and never a dangling pointer.
class AnyHandle {
  friend class Schedule;
  AnyHandle(std::shared_ptr<const void> owner, unsigned id)
      : owner(std::move(owner)), id(id) {}

  std::shared_ptr<const void> owner;
  unsigned id;
};

template <typename OpTy>
class Handle : public AnyHandle {
  friend class Schedule;
  explicit Handle(AnyHandle handle) : AnyHandle(std::move(handle)) {}
};

using LoopHandle = Handle<ForOp>;
/// It may also refer to a function, which TVM calls the root block.
using BlockHandle = Handle<BlockOp>;
using LoopHandles = SmallVector<LoopHandle>;
using BlockHandles = SmallVector<BlockHandle>;

/// An integer. If a step drew it, the trace shows that step wherever it is
/// used.
class Number {
public:
  Number(int64_t value) : value(value) {}
  int64_t getValue() const { return value; }

private:
  friend class Schedule;
  int64_t value;
  std::optional<AnyHandle> source;
};

using Numbers = SmallVector<Number>;
using Factors = ArrayRef<std::optional<Number>>;

/// Schedules the IR under an op in place, and records the steps. Primitives.h
/// describes each method. The IR must not lose loops or blocks by other means
/// while handles to them are in use. Each step runs under a `WorkLimit`.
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

  /// Not public. Takes over the steps that `other` took on `copy`, a copy of
  /// `function` and all that is under the root of `other`. `function` gets the
  /// body of `copy`.
  void adopt(const Schedule &other, FunctionOpInterface copy,
             FunctionOpInterface function);

  /// A handle to an op under the root.
  LoopHandle getHandle(ForOp loop);
  BlockHandle getHandle(BlockOp block);
  AnyHandle getHandle(Operation *op);

  Outcome<ForOp> get(const LoopHandle &loop) const;
  Outcome<BlockOp> get(const BlockHandle &block) const;
  Outcome<Operation *> get(const AnyHandle &handle) const;

  Outcome<BlockHandle> getBlock(const Query &query);
  Outcome<LoopHandle> getLoop(const Query &query);
  Outcome<LoopHandles> getLoops(const AnyHandle &block);
  Outcome<BlockHandles> getChildBlocks(const AnyHandle &parent);
  Outcome<BlockHandles> getProducers(const BlockHandle &block);
  Outcome<BlockHandles> getConsumers(const BlockHandle &block);
  Outcome<BlockHandles> getOutputBlocks(const AnyHandle &parent);

  Outcome<LoopHandles> split(const LoopHandle &loop, Factors factors);
  Outcome<LoopHandle> fuse(ArrayRef<LoopHandle> loops);
  Outcome<> reorder(ArrayRef<LoopHandle> loops);
  Outcome<LoopHandle> merge(ArrayRef<LoopHandle> loops);
  Outcome<LoopHandles> loopPartition(const LoopHandle &loop, Factors lengths);
  Outcome<LoopHandle> addUnitLoop(const AnyHandle &target);
  Outcome<> reorderBlockIterVar(const BlockHandle &block,
                                ArrayRef<int64_t> order);

  Outcome<> parallel(const LoopHandle &loop);
  Outcome<> vectorize(const LoopHandle &loop);
  Outcome<> unroll(const LoopHandle &loop);
  Outcome<> bind(const LoopHandle &loop, StringRef thread);

  /// `place` is a loop, or what `sampleComputeLocation` gave.
  Outcome<> computeAt(const BlockHandle &block, const AnyHandle &place,
                      bool preserveUnitLoops = false);
  Outcome<> reverseComputeAt(const BlockHandle &block, const AnyHandle &place,
                             bool preserveUnitLoops = false);
  Outcome<> computeInline(const BlockHandle &block);
  Outcome<> reverseComputeInline(const BlockHandle &block);
  Outcome<> fuseKernels(StringRef function);
  Outcome<> fuseReductionEpilogue(const BlockHandle &reduction,
                                  const BlockHandle &epilogue);

  Outcome<BlockHandle> cacheRead(const BlockHandle &block, uint64_t index,
                                 Scope scope,
                                 const std::optional<LoopHandle> &at = {});
  Outcome<BlockHandle> cacheWrite(const BlockHandle &block, uint64_t index,
                                  Scope scope,
                                  const std::optional<LoopHandle> &at = {});
  Outcome<BlockHandle> reindex(const BlockHandle &block, uint64_t index,
                               bool isWrite);
  Outcome<> setScope(const BlockHandle &block, uint64_t index, Scope scope);
  Outcome<> storageAlign(const BlockHandle &block, uint64_t index, int64_t axis,
                         int64_t factor, int64_t offset);

  Outcome<BlockHandle> decomposeReduction(const BlockHandle &block,
                                          const LoopHandle &loop);
  Outcome<BlockHandle> rfactor(const LoopHandle &loop, int64_t axis);

  Outcome<> transformLayout(const BlockHandle &block, uint64_t index,
                            bool isWrite, AffineMap map,
                            Attribute padding = nullptr);
  Outcome<> transformBlockLayout(const BlockHandle &block, AffineMap map);
  Outcome<> padEinsum(const BlockHandle &block, ArrayRef<int64_t> multiples);
  Outcome<BlockHandle> decomposePadding(const BlockHandle &block,
                                        const LoopHandle &loop);

  Outcome<BlockHandle> blockize(ArrayRef<AnyHandle> targets);
  Outcome<> tensorize(const AnyHandle &target, StringRef intrinsic);

  Outcome<> annotate(const AnyHandle &target, StringRef key, Attribute value);
  Outcome<> annotateWithNumber(const AnyHandle &target, StringRef key,
                               const Number &value);
  Outcome<> unannotate(const AnyHandle &target, StringRef key);

  /// The draws that follow depend on `value` alone. At first it is 0.
  void seed(uint64_t value);
  /// Draws a seed for another schedule.
  uint64_t forkSeed();
  Outcome<Numbers>
  samplePerfectTile(const LoopHandle &loop, int64_t count,
                    int64_t maxInnermost = 16,
                    std::optional<ArrayRef<int64_t>> decision = {});
  /// The decision is a position in `candidates`.
  Outcome<Number> sampleCategorical(ArrayRef<int64_t> candidates,
                                    ArrayRef<double> weights,
                                    std::optional<int64_t> decision = {});
  /// The handle may stand for the root or for inlining, and then suits only
  /// `computeAt`.
  Outcome<LoopHandle>
  sampleComputeLocation(const BlockHandle &block,
                        std::optional<int64_t> decision = {});

private:
  class State;
  class Call;

  std::unique_ptr<State> state;
};

} // namespace mlir::tir

#endif // TIR_SCHEDULE_SCHEDULE_H
