//===- Overlaps.h - Whether arguments share memory --------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_OVERLAPS_H
#define TIR_LIB_CODEGEN_COMMON_OVERLAPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Takes whether some buffers are apart; and for a `tir.check`, the words and
/// the values that name two which are not.
using OverlapUser =
    function_ref<void(Value areApart, StringRef names, ValueRange values)>;

/// Computes before `point` whether each buffer that `function` may write is
/// apart from the others among `values`, which stand for its arguments. That is
/// so if all that `use` gets is true.
void testOverlaps(func::FuncOp function, ValueRange values, Operation *point,
                  OverlapUser use);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_OVERLAPS_H
