//===- Arguments.h - The arguments of a call --------------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_ARGUMENTS_H
#define TIR_LIB_EXECUTION_ARGUMENTS_H

#include "Array.h"
#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <vector>

namespace mlir::tir {

/// Arguments for `function`: from the .npy files `inputs`, and then zeros. With
/// no inputs they are seeded random data. Reports errors to the context.
FailureOr<std::vector<Array>> makeArguments(func::FuncOp function,
                                            ArrayRef<std::string> inputs);

/// The same, with the first arguments `given` as arrays that fit their types.
FailureOr<std::vector<Array>> completeArguments(func::FuncOp function,
                                                std::vector<Array> given);

/// Refuses an access that is proved out of bounds once the sizes and scalars of
/// `arguments` are known.
Outcome<> checkBoundsWith(func::FuncOp function, ArrayRef<Array> arguments);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_ARGUMENTS_H
