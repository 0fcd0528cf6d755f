//===- Access.h - What ops read and write, and when -------------*- C++ -*-===//
//
// Everything here is a snapshot, computed on demand. All expressions are
// resolved.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_DIALECT_TIR_ANALYSIS_ACCESS_H
#define TIR_DIALECT_TIR_ANALYSIS_ACCESS_H

#include "tir/Dialect/Tir/IR/Tir.h"

#include <vector>

namespace mlir::tir {

/// The iterations in which an op runs.
struct Domain {
  struct Loop {
    ForOp op;
    Value variable;
    IndexExpr extent;
  };

  /// The loops around the op, outermost first.
  SmallVector<Loop, 0> loops;
  /// From predicates, `init`s and branches.
  SmallVector<Condition, 0> guards;
  /// The innermost region around the op that may run more or less often than
  /// `loops` and `guards` say, or null.
  Region *uncertain = nullptr;
  /// The op, directly in the function, that is or holds the op.
  Operation *outermost = nullptr;

  /// The domain of `op`. `within` is as for `resolve`.
  static Domain of(Operation *op, Block *within = nullptr);

  /// The bounds of the loops, and the guards.
  SmallVector<Condition> getConditions() const;
  /// The conditions, and what the function checks or assumes before its first
  /// loop. They hold whenever the op runs, but do not decide whether it does.
  SmallVector<Condition> getFacts() const;
  /// The entry of `loops` that has `variable`, or null.
  const Loop *findLoop(Value variable) const;
};

/// A point in some index space for each run of an op.
struct Footprint {
  Operation *op = nullptr;
  SmallVector<IndexExpr, 0> indices;
  Domain domain;

  /// The values that the iterators of `block` take when its body runs.
  static Footprint ofIterators(BlockOp block, Block *within = nullptr);
};

/// One read or write by an op.
struct Access : Footprint {
  /// Null if the op may touch anything.
  Value buffer;
  bool isWrite = false;
  /// Whether `indices` tells which element is touched.
  bool isElement = false;
  /// For both halves of an update whose runs commute, such as `S[i] += x`: the
  /// store.
  Operation *reduction = nullptr;
};

using Accesses = std::vector<Access>;

/// The accesses in `op`, in the order of the text.
Accesses collectAccesses(Operation *op, Block *within = nullptr);

/// The accesses in the siblings from `first` to `last`, inclusive.
Accesses collectAccesses(Operation *first, Operation *last,
                         Block *within = nullptr);

/// The accesses whose operand is `buffer` itself.
Accesses collectAccessesTo(Value buffer, Block *within = nullptr);

/// The buffer operand of a tir or memref load or store; null for other ops.
OpOperand *getBufferOperand(Operation *op);

/// The subscripts of such a load or store, unresolved.
SmallVector<IndexExpr> getSubscripts(Operation *op);

/// An op from `first` to `last`, at any depth, that may end the call; or null.
Operation *findCheck(Operation *first, Operation *last);

/// Whether `first` stands before `second` in the text. Neither holds the other.
bool standsBefore(Operation *first, Operation *second);

/// The innermost MLIR block that holds both ops, or null.
Block *findCommonBlock(Operation *first, Operation *second);

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_ANALYSIS_ACCESS_H
