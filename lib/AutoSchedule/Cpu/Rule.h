//===- Rule.h - The rules for a CPU -----------------------------*- C++ -*-===//

#ifndef TIR_LIB_AUTOSCHEDULE_CPU_RULE_H
#define TIR_LIB_AUTOSCHEDULE_CPU_RULE_H

#include "AutoSchedule/Steps.h"
#include "Defaults.h"

namespace mlir::tir {

class Rule : public Steps {
public:
  Rule(Schedule &schedule, const Cpu &cpu, Knobs &knobs)
      : Steps(schedule, knobs), defaults(cpu) {}

  /// The elements of the widest type of `stage` that one register holds.
  int64_t getLanes(const Stage &stage) const;
  /// The extent of `axis`, or its bound, or a typical one.
  int64_t estimate(const View &view, Value axis) const;

  /// Whether `stages` are enough work for several threads.
  bool isWorthThreads(ArrayRef<Stage> stages);
  /// Shares out as many of the perfect nest `loops`, from the outside, as give
  /// each core an even share.
  void parallelize(ArrayRef<ForOp> loops);

  const Defaults defaults;
};

// The rules. Each schedules the loops that its block has inside `anchor`.

/// Vectorizes a map. Returns its outer loops, which threads may share.
Loops scheduleMap(Rule &rule, BlockOp block, ForOp anchor);

/// Whether `stage` is a map that may write one element at several points.
bool isScatter(const Stage &stage);
void scheduleScatter(Rule &rule, const Stage &stage);

/// Unrolls and vectorizes all the loops of the copies and inits that stand
/// directly in `tile`, so that the tile can live in registers.
void keepInRegisters(Rule &rule, ArrayRef<BlockOp> blocks, ForOp tile);

/// Gives each lane a share of the reduction axis. Returns the blocks that then
/// do the work, of which `block` is the last.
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

/// `scheduleMap` or `scheduleReduction`, whichever suits `block`.
Loops scheduleLoops(Rule &rule, BlockOp block, ForOp anchor);

/// Reduces one long row in pieces, which threads can share.
void scheduleFullReduction(Rule &rule, const Stage &stage);

/// Takes `stages` through their shared axes together, a row at a time.
void scheduleRows(Rule &rule, ArrayRef<Stage> stages);

/// Picks the rule for a stage by itself, at the top of its kernel.
void scheduleAlone(Rule &rule, BlockOp block);

// The ways to schedule a kernel, the best first.

void scheduleTogether(Rule &rule, ArrayRef<Stage> stages);
void scheduleEachAlone(Rule &rule, ArrayRef<Stage> stages);
void scheduleEachWithoutPacking(Rule &rule, ArrayRef<Stage> stages);
void onlyParallelize(Rule &rule, ArrayRef<Stage> stages);

} // namespace mlir::tir

#endif // TIR_LIB_AUTOSCHEDULE_CPU_RULE_H
