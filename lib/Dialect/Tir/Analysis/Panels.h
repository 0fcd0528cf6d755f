//===- Panels.h - Reads of an operand that is packed already ----*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_PANELS_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_PANELS_H

#include "tir/Dialect/Tir/Analysis/Access.h"

namespace mlir::tir {

/// `w` if `subscripts` are `[axis floordiv w + c, ..., axis mod w]`, for a
/// power of two `w` and with no other use of `axis`; and else 0.
inline int64_t findPanelWidth(ArrayRef<IndexExpr> subscripts, Value axis) {
  const Atom *last =
      axis && !subscripts.empty() ? subscripts.back().asAtom() : nullptr;
  if (!last || last->getKind() != Atom::Kind::Mod ||
      last->getLhs().asVariable() != axis)
    return 0;
  int64_t width = last->getRhs().asConstant().value_or(0);
  if (!llvm::isPowerOf2_64(width))
    return 0;
  IndexExpr panel = IndexExpr(axis).floorDiv(width);
  bool isPlain = llvm::all_of(subscripts.drop_back(), [&](const auto &index) {
    return !index.uses(axis) || !(index - panel).uses(axis);
  });
  return isPlain ? width : 0;
}

/// Whether one of `reads` is in panels along `axis`.
inline bool readsPanels(ArrayRef<Access> reads, Value axis) {
  return llvm::any_of(reads, [&](const Access &read) {
    return findPanelWidth(read.indices, axis) != 0;
  });
}

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_PANELS_H
