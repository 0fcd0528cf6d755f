//===- Overlaps.h - Whether arguments share memory --------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_OVERLAPS_H
#define TIR_LIB_CODEGEN_COMMON_OVERLAPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// Takes whether some buffers are apart; and for a `tir.check`, the message and
/// the values that say which are not.
using OverlapUser =
    function_ref<void(Value areApart, const Twine &problem, ValueRange values)>;

/// Computes before `point` whether each buffer that `function` may write is
/// apart from itself and from the others among `values`, which stand for its
/// arguments. That is so if all that `use` gets is true.
void testOverlaps(func::FuncOp function, ValueRange values, Operation *point,
                  OverlapUser use);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_OVERLAPS_H
