//===- Overlaps.h - Whether arguments share memory --------------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TIRTOLLVM_OVERLAPS_H
#define TIR_LIB_CONVERSION_TIRTOLLVM_OVERLAPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

/// For each two buffers among `values`, which stand for the arguments of
/// `function`, of which it may write one: computes before `point` whether they
/// are apart, and hands that to `use` with the two arguments.
void testOverlaps(
    func::FuncOp function, ValueRange values, Operation *point,
    function_ref<void(Value isApart, Value first, Value second)> use);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TIRTOLLVM_OVERLAPS_H
