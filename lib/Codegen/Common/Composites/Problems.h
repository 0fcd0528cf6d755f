//===- Problems.h - Scans and sorts, as their kernels see them --*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_COMPOSITES_PROBLEMS_H
#define TIR_LIB_CODEGEN_COMMON_COMPOSITES_PROBLEMS_H

#include "Emitter.h"
#include "Graph/Sorts.h"

namespace mlir::tir::emit {

/// A scan of `[outer, length, inner]` elements along the middle dimension. A
/// *line* is the elements of one outer and one inner subscript.
struct ScanProblem {
  ScanProblem(Emitter &b, graph::ScanIntoOp op);

  /// Whether its terms may be grouped in any way.
  bool isAssociative() const { return static_cast<bool>(identity); }
  /// Then what the combiner leaves any element unchanged by.
  Num getIdentity() const;
  Num combine(Num earlier, Num later) const;
  /// Where the `lanes` elements are that the scan takes from `step` on.
  Num locate(Num step, int64_t lanes = 1) const;
  /// These take and give the wide type.
  Num load(Num offset, int64_t lanes = 1) const;
  void store(Num offset, Num sum) const;
  /// Scans the line with the number `line`, one element after the other.
  void scanInOrder(Num line) const;
  /// The offset of the first element in memory of that line.
  Num findLine(Num line) const;

  Emitter &b;
  FlatView input, output;
  Num outer, length, inner;
  Type wide;
  bool isReverse;
  Block &combiner;
  TypedAttr identity;
};

/// An argsort of `rows` rows, which keeps the first `kept` positions of each.
struct SortProblem {
  SortProblem(Emitter &b, graph::ArgsortOp op);
  /// Of one row of signed keys.
  SortProblem(Emitter &b, FlatView keys, FlatView positions, Num length);

  /// `i32` or `i64`. There are no keys with a comparator.
  Type getKeyType() const;
  int64_t getGreatestKey() const;
  /// Signed integers that rise in the order that is wanted.
  Num loadKeys(Num offset, int64_t lanes = 1) const;
  /// Whether the element at one offset must go before that at the other.
  Num precedes(Num first, Num second) const;

  Emitter &b;
  SmallVector<FlatView> inputs;
  FlatView positions;
  Num rows, length, kept;
  bool isPartial = false;
  graph::KeyOrder order;
  Block *comparator = nullptr;
};

} // namespace mlir::tir::emit

#endif // TIR_LIB_CODEGEN_COMMON_COMPOSITES_PROBLEMS_H
