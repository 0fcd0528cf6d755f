//===- Rule.h - What the rules are written with -----------------*- C++ -*-===//

#ifndef TIR_LIB_AUTOSCHEDULE_RULE_H
#define TIR_LIB_AUTOSCHEDULE_RULE_H

#include "Defaults.h"
#include "Dialect/Tir/Analysis/Stage.h"
#include "tir/Schedule/Schedule.h"

namespace mlir::tir {

/// A stage, and the loops that are its own to schedule.
struct View : Stage {
  /// The loop of `axis`, or null.
  ForOp getLoop(Value axis) const;
  /// The extent of that loop, if it is constant; 1 if there is no loop.
  std::optional<int64_t> getExtent(Value axis) const;
  /// The axes of one sort that have a loop, from the outside in.
  SmallVector<Value> getOpenAxes(bool isReduce) const;

  /// The loop around `loops`, or null at the top of the kernel.
  ForOp anchor;
  Loops loops;

  struct Open {
    Value axis;
    ForOp loop;
    std::optional<int64_t> extent;
  };
  /// The axes that have a loop. This outlives the loops, as steps replace them.
  SmallVector<Open> open;
};

/// Takes the steps of one kernel. A step that returns a `bool` may be refused,
/// and the rule goes on without it. If any other is refused, all later steps do
/// nothing, and the kernel must be thrown away.
class Rule {
public:
  /// With `isRandom`, each `draw` is a random one.
  Rule(Schedule &schedule, const Cpu &cpu, bool isRandom)
      : defaults(cpu), schedule(schedule), isRandom(isRandom) {}

  bool hasFailed() const { return failed; }

  /// `block`, with the loops that it has inside `anchor` and shares with no
  /// other block.
  View view(BlockOp block, ForOp anchor);
  /// The elements of the widest type of `stage` that one register holds.
  int64_t getLanes(const Stage &stage) const;
  /// The extent of `axis`, or a typical one.
  int64_t estimate(const View &view, Value axis) const {
    return view.getExtent(axis).value_or(defaults.typicalSize);
  }

  /// `preferred`, by a step that records `others` as its alternatives.
  Number draw(int64_t preferred, ArrayRef<int64_t> others);
  /// The same, with half and double the number as alternatives, in `unit`s.
  Number drawNear(int64_t count, int64_t unit = 1);

  /// The outermost factor is inferred.
  Loops split(ForOp loop, ArrayRef<Number> factors);
  /// The inner factor is inferred.
  Loops splitInto(ForOp loop, const Number &parts);
  /// Puts the loops around `block` and inside `anchor` in this order. Those
  /// that are not listed go outside.
  void arrange(BlockOp block, ForOp anchor, ArrayRef<ForOp> order);
  ForOp fuse(ArrayRef<ForOp> loops);
  /// The caches return their copying block, or null if they are refused.
  BlockOp cacheRead(BlockOp block, Value buffer, ForOp at);
  BlockOp cacheWrite(BlockOp block, Value buffer, ForOp at);
  /// Changes the layout of the one output of `block`.
  void transformLayout(BlockOp block, AffineMap map);
  /// Returns the block of partial results, or null.
  BlockOp rfactor(ForOp loop, int64_t axis);
  bool decompose(BlockOp block, ForOp loop);
  bool computeAt(BlockOp block, ForOp loop);
  bool reverseComputeAt(BlockOp block, ForOp loop);
  bool computeInline(BlockOp block);
  bool vectorize(ForOp loop);
  bool unroll(ForOp loop);

  /// Whether `stages` are enough work for several threads.
  bool deservesThreads(ArrayRef<Stage> stages) const;
  /// Shares out as many of the perfect nest `loops`, from the outside, as give
  /// each core an even share.
  void parallelize(ArrayRef<ForOp> loops);

  const Defaults defaults;

private:
  template <typename T>
  bool require(Outcome<T> &outcome);
  Loops splitBy(ForOp loop, ArrayRef<std::optional<Number>> factors);
  LoopHandles getHandles(ArrayRef<ForOp> loops);
  BlockOp open(Outcome<BlockHandle> outcome);

  Schedule &schedule;
  bool isRandom, failed = false;
};

// The rules. Each schedules the loops that its block has inside `anchor`.

/// Vectorizes a map. Returns its outer loops, which threads may share.
Loops scheduleMap(Rule &rule, BlockOp block, ForOp anchor);

/// Unrolls and vectorizes all the loops of the copies and inits that stand
/// directly in `tile`, so that the tile can live in registers.
void keepInRegisters(Rule &rule, ArrayRef<BlockOp> blocks, ForOp tile);

/// Whether the terms of the reduction `stage` lie next to each other.
bool reducesRows(const Stage &stage);

/// Gives each lane a share of such terms. Returns the blocks that then do the
/// work, of which `block` is the last.
Blocks factorRows(Rule &rule, BlockOp block, int64_t vectors);

/// Vectorizes a reduction along its output. Returns its outer loops.
Loops scheduleReduction(Rule &rule, BlockOp block, ForOp anchor);

struct ContractionSite {
  BlockOp block;
  /// Maps whose outputs only it reads, and one that reads its output.
  Blocks prologues = {};
  BlockOp epilogue = nullptr;
  /// If it works on a band of rows among other stages: the loop over the bands,
  /// and the loop outside that, if any.
  ForOp band = nullptr, batch = nullptr;
};

/// Packs, blocks and tiles a contraction. Returns false, with nothing done, if
/// it has no axis for the lanes.
bool scheduleContraction(Rule &rule, const ContractionSite &site);

/// Schedules a stage by itself, at the top of its kernel.
void scheduleAlone(Rule &rule, BlockOp block);

/// Takes `stages` through their shared axes together, a row at a time.
void scheduleRows(Rule &rule, ArrayRef<Stage> stages);

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_RULE_H
