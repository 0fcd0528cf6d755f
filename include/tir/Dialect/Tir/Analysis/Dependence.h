//===- Dependence.h - Runs of ops whose order matters -----------*- C++ -*-===//
//
// Two runs depend on each other if they touch one element and one of them
// writes it. Each query returns nothing if it proves that there is no such
// pair, and otherwise a note that shows the pair in the user's terms.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_DIALECT_TIR_ANALYSIS_DEPENDENCE_H
#define TIR_DIALECT_TIR_ANALYSIS_DEPENDENCE_H

#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

namespace mlir::tir {

using Dependence = std::optional<Note>;

/// A dependence in either order, within one run of `scope`.
Dependence findDependence(Aliasing &aliasing, const Access &first,
                          const Access &second, Block *scope);

/// A dependence in which `first` runs before `second`, within one run of
/// `scope`.
Dependence findOrderedDependence(Aliasing &aliasing, const Access &first,
                                 const Access &second, Block *scope);

/// A dependence from `first` to `second` in a later iteration of `loop`.
Dependence findCarriedDependence(Aliasing &aliasing, const Access &first,
                                 const Access &second, ForOp loop);

/// Any dependence between two iterations of `loop`, private temporaries aside.
Dependence findCarriedDependence(Aliasing &aliasing, ForOp loop);

/// The same among the threads of a GPU block. The terms of a recognised
/// reduction do not count, nor does a store that each thread makes alike.
Dependence findThreadDependence(Aliasing &aliasing, ForOp loop);

/// Not public. Two threads of a GPU block, and how the iterations that they are
/// in compare.
struct ThreadPair {
  /// What does not vary in this is the same for both.
  Block *scope;
  /// They differ in one of these, and agree on all of `same`.
  SmallVector<Value> threads, same;
  /// If not null, this is less for the first.
  Value ahead = nullptr;
};

/// Not public. Whether the first thread of `pair`, by `first`, and the second,
/// by `second`, may touch one element that either writes. They share each
/// buffer, wherever it is allocated.
bool mayConflictAcrossThreads(Aliasing &aliasing, const Access &first,
                              const Access &second, const ThreadPair &pair);

/// A dependence that would be reversed if the perfect nest `loops` ran in the
/// order `reordered`. Private temporaries and the terms of a recognised
/// reduction do not count.
Dependence findReversedDependence(Aliasing &aliasing, ArrayRef<ForOp> loops,
                                  ArrayRef<ForOp> reordered);

/// A dependence between runs of `block` that differ in a spatial iterator.
Dependence findSpatialDependence(Aliasing &aliasing, BlockOp block);

/// Whether two runs of `footprint.op` within one run of `scope` may have equal
/// indices.
bool mayRepeat(const Footprint &footprint, Block *scope);

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_ANALYSIS_DEPENDENCE_H
