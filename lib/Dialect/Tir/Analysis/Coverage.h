//===- Coverage.h - Whether one footprint contains another ------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_COVERAGE_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_COVERAGE_H

#include "tir/Dialect/Tir/Analysis/Access.h"

namespace mlir::tir {

/// Whether it is proved that, within each run of `scope`, every point of
/// `target` is a point of `source`.
bool covers(const Footprint &source, const Footprint &target, Block *scope);

/// Like `covers`, and `source` gets to the point first.
bool coversEarlier(const Footprint &source, const Footprint &target,
                   Block *scope);

/// A guess at the values of all the loops of `source` in the run that gets to
/// `point`. It is for the caller to prove.
SmallVector<IndexExpr> guessInverse(const Footprint &source,
                                    ArrayRef<IndexExpr> point);

/// Whether the writes among `accesses` are proved to store to each
/// element that `read` touches, earlier in the same run of `scope`.
bool isWrittenEarlier(const Access &read, ArrayRef<Access> accesses,
                      Block *scope);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_COVERAGE_H
