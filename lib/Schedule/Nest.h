//===- Nest.h - Helpers of the primitives that make blocks ------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_NEST_H
#define TIR_LIB_SCHEDULE_NEST_H

#include "Edit.h"

#include "Dialect/Tir/Analysis/Box.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Schedule/Primitives.h"

namespace mlir::tir {

/// New loops that run through a box.
struct Nest {
  /// The op in the innermost loop before which the block goes.
  Operation *point;
  /// The point of the box that each iteration is at.
  SmallVector<IndexExpr, 0> indices;
  /// Which iterations are inside the box.
  SmallVector<Condition, 0> predicate;
};

/// Builds loops `ax0`, `ax1`, ... over `spans`, just before `point`.
Nest buildNest(Edit &edit, Operation *point, Location loc, ArrayRef<Span> spans,
               bool preserveUnitLoops);

/// The conditions of `predicate` that do not hold anyway at `point`, storable.
SmallVector<Condition>
finishPredicate(Edit &edit, ArrayRef<Condition> predicate, Operation *point);

/// The loops around `op` inside `scope`, outermost first. Refuses if anything
/// else is in between.
Outcome<Loops> getLoopsInside(Operation *op, Block *scope);

/// The loops that hold `op` and nothing else, outermost first.
Loops getOwnLoops(Operation *op);

/// Erases `op`, the loops that it leaves empty, and what only they used.
void eraseWithLoops(Edit &edit, Operation *op);

/// Erases what `values` come from, if nothing uses that and it only reads.
void eraseUnused(Edit &edit, ValueRange values);

/// A temporary for elements like those of the buffer `like`, just before
/// `point`.
AllocBufferOp createBuffer(Edit &edit, Operation *point, const Twine &name,
                           ArrayRef<IndexExpr> shape, Value like,
                           Scope scope = Scope::Global);

/// A block of spatial iterators `v0`, `v1`, ... in new loops over `extents`,
/// just before `point`.
BlockOp createSweep(Edit &edit, Operation *point, const Twine &name,
                    ArrayRef<IndexExpr> extents);

/// The iterators of `block`, as they are seen inside it.
SmallVector<IndexExpr> getVariables(BlockOp block);

/// `expr` with each of `variables` replaced, all at once.
IndexExpr substituteAll(const IndexExpr &expr, ValueRange variables,
                        ArrayRef<IndexExpr> replacements);

/// Adds `conditions`, on the iterators of `block`, to its predicate.
void restrictBlock(Edit &edit, BlockOp block, ArrayRef<Condition> conditions);

/// Copies `ops` to just before `point`, with `replacements` for `variables`.
void cloneWith(Edit &edit, iterator_range<Block::iterator> ops,
               Operation *point, ValueRange variables,
               ArrayRef<IndexExpr> replacements, IRMapping &mapping);

/// Whether the body of `block` uses a value that changes during a run of
/// `scope`, other than through its iterators.
bool bypassesIterators(BlockOp block, Block *scope);

/// Whether `op` is in the init of `block` itself, and not in that of another.
bool isInInit(Operation *op, BlockOp block);

/// The work of `decomposeReduction`, but for the new name of `block`. A refusal
/// leaves `edit` as it was.
Outcome<BlockOp> hoistInit(Edit &edit, BlockOp block, ForOp loop);

/// The `index`th of `getBuffers(block, isWrite)`.
Outcome<Value> selectBuffer(BlockOp block, uint64_t index, bool isWrite);

/// `name`, with a number after it if a block in the function of `op` has it.
std::string getFreshBlockName(Operation *op, const Twine &name);

/// A write, among `passed`, that keeps `block` from running at `point` instead.
Dependence findClobber(Aliasing &aliasing, BlockOp block,
                       ArrayRef<Access> passed, Operation *point, Block *scope);

/// Refuses to replace a bound loop. The loops that replace any other are
/// serial.
Outcome<> checkUnbound(ForOp loop, StringRef verb);

/// Whether `op` is proved not to trap or leave a buffer, so that it may run
/// where it did not before.
bool isHarmless(Operation *op);

/// Refuses to run `moved` ahead of a check from `first` to `last`, which may be
/// all that keeps it from harm.
Outcome<> checkOvertaking(Operation *subject, Operation *moved,
                          Operation *first, Operation *last);

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_NEST_H
