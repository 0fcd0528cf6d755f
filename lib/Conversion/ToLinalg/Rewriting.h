//===- Rewriting.h - What the conversions to linalg share -------*- C++ -*-===//

#ifndef TIR_LIB_CONVERSION_TOLINALG_REWRITING_H
#define TIR_LIB_CONVERSION_TOLINALG_REWRITING_H

#include "mlir/IR/Builders.h"
#include "mlir/Rewrite/FrozenRewritePatternSet.h"

namespace mlir::tir {

/// The ops of `dialect` under `root`, inner ones first. It costs nothing if the
/// context has not loaded that dialect.
SmallVector<Operation *> findOpsOf(StringRef dialect, Operation *root);

/// A `linalg.generic` before `op`, and named after it, that applies `body` to
/// each element of the ranked tensor `input`.
Value mapElements(Operation *op, Value input, Type element,
                  function_ref<Value(ImplicitLocOpBuilder &, Value)> body);

/// A `tir_graph.scatter` before `op`. `locate` gets the subscripts of an
/// element of `source`, and gives those of its place in `dest`.
Value createScatter(
    Operation *op, Value source, Value dest,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
        locate);

/// `type`, or its elements, without a sign.
Type getSignless(Type type);

/// `value` with elements of `element`, which differs at most in its sign.
Value castSign(ImplicitLocOpBuilder &b, Value value, Type element);

/// Replaces `op` by `value`, whose type may differ in its sign and in which
/// sizes are static.
void replaceWithCast(Operation *op, Value value);

/// Converts `op` alone, and folds nothing. `isLeft` says which other ops the
/// patterns may leave. Returns the new ops of its block, or fails and leaves
/// `op` as it was.
FailureOr<SmallVector<Operation *>>
convertAlone(Operation *op, const FrozenRewritePatternSet &patterns,
             function_ref<bool(Operation *)> isLeft);

} // namespace mlir::tir

#endif // TIR_LIB_CONVERSION_TOLINALG_REWRITING_H
