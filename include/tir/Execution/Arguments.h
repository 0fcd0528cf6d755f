//===- Arguments.h - Choosing a function and its arguments ------*- C++ -*-===//

#ifndef TIR_EXECUTION_ARGUMENTS_H
#define TIR_EXECUTION_ARGUMENTS_H

#include "tir/Execution/Array.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <vector>

namespace mlir::tir {

// These report errors to the context.

/// The function called `name`; or, if that is empty, the only public function,
/// or else `main`. It must be one that an entry point can call.
func::FuncOp selectEntry(ModuleOp module, StringRef name);

/// The positions of the buffer arguments that `function` may write.
SmallVector<unsigned> getWrittenArguments(func::FuncOp function);

/// Arguments for `function`: from the .npy files `inputs`, and then zeros. With
/// no inputs they are seeded random data.
FailureOr<std::vector<Array>> makeArguments(func::FuncOp function,
                                            ArrayRef<std::string> inputs);

/// Refuses an access that is proved out of bounds once the sizes and scalars of
/// `arguments` are known.
LogicalResult checkBoundsWith(func::FuncOp function, ArrayRef<Array> arguments);

} // namespace mlir::tir

#endif // TIR_EXECUTION_ARGUMENTS_H
