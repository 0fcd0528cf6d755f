//===- Edit.h - A change to the IR that can be taken back -------*- C++ -*-===//

#ifndef TIR_LIB_SCHEDULE_EDIT_H
#define TIR_LIB_SCHEDULE_EDIT_H

#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/SetVector.h"

#include <functional>

namespace mlir::tir {

/// The rewrite of one primitive. It is undone unless `commit` accepts it.
///
/// Many rules are easiest to check on the result: that a moved block still
/// covers what is read, that every parallel loop still is. With an Edit they
/// are checked there, by the same analyses that check hand-written IR.
class Edit {
public:
  /// `subject` is the op that refusals speak of.
  Edit(RewriterBase &rewriter, Operation *subject);
  Edit(const Edit &) = delete;
  Edit &operator=(const Edit &) = delete;
  ~Edit();

  template <typename OpTy, typename... Args>
  OpTy create(Operation *before, Location loc, Args &&...args) {
    rewriter.setInsertionPoint(before);
    auto op = OpTy::create(rewriter, loc, std::forward<Args>(args)...);
    noteCreated(op);
    return op;
  }
  Operation *clone(Operation *op, Operation *before, IRMapping &mapping);
  void move(Operation *op, Operation *before);
  /// Moves all of `from` but its terminator.
  void moveBody(Block *from, Operation *before);
  /// Runs `change`, which may set the operands and attributes of `op`.
  void modify(Operation *op, function_ref<void()> change);
  /// Nothing outside `op` may use a value that it defines.
  void erase(Operation *op);

  /// Runs `change` now, and `restore` if the edit is undone.
  void perform(Operation *op, function_ref<void()> change,
               std::function<void()> restore);
  /// Gives `block` the signature and body of `other`, which is then erased. So
  /// the number of its iterators can change, and its handles live on.
  void become(BlockOp block, BlockOp other);
  /// Replaces the uses of `old`.
  void replace(Value old, Value replacement);

  /// Hoists the definition of `value` above `point` if need be. If it cannot be
  /// hoisted, the edit is spoilt.
  void makeAvailable(Value value, Operation *point);
  /// `expr` in a form that an op just before `point` can hold. If there is
  /// none, the edit is spoilt.
  IndexExpr makeStorable(const IndexExpr &expr, Operation *point);
  /// Replaces each of `variables`, all at once, wherever it is used.
  void substitute(ArrayRef<Value> variables, ArrayRef<IndexExpr> replacements);

  /// Why the edit is spoilt, if it is. The IR may then be invalid, and must not
  /// be analysed.
  const std::optional<Refusal> &getSpoiler() const { return spoiler; }

  /// Makes the edit final, unless it is spoilt or leaves a loop kind untrue.
  /// `preface` starts the refusal in that last case.
  Outcome<> commit(StringRef preface = "after this step, ");

  Aliasing aliasing;

private:
  void noteCreated(Operation *op);
  void touch(Operation *op);
  void spoil(Refusal refusal);
  Value getDim(const Atom &dim, Operation *point);

  RewriterBase &rewriter;
  Operation *subject;
  std::optional<Refusal> spoiler;
  std::vector<std::function<void()>> undo;
  /// Unlinked ops. A listener hears of an erasure only when it is final.
  SmallVector<Operation *> erased;
  SetVector<Operation *> touched;
};

} // namespace mlir::tir

#endif // TIR_LIB_SCHEDULE_EDIT_H
