//===- Search.h - Whether formulas can all be true --------------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_SHAPE_ANALYSIS_SEARCH_H
#define TIR_LIB_DIALECT_SHAPE_ANALYSIS_SEARCH_H

#include "Logic.h"

#include "mlir/IR/MLIRContext.h"

namespace mlir::tir {

/// False only if it is proved that no integers make all of `formulas` true.
/// Those that matter most should come first. The work is bounded by a count.
///
/// A product of symbols counts as one more unknown, which is not negative if
/// its factors are not. The definitions of symbols are not looked at.
bool canAllHold(const Logic &logic, ArrayRef<Formula> formulas,
                MLIRContext *context);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_SHAPE_ANALYSIS_SEARCH_H
