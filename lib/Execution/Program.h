//===- Program.h - A module with a function to call -------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_PROGRAM_H
#define TIR_LIB_EXECUTION_PROGRAM_H

#include "tir/Pipelines/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tir {

/// Runs `buildPreparePipeline`, after giving each public function on shapes a
/// signature of arrays. Reports errors to the context.
LogicalResult prepareModule(ModuleOp module, const PrepareOptions &options);

/// Prepares `module`, and returns the function called `name`; or, if that is
/// empty, all public functions. Reports errors to the context, and then returns
/// none.
SmallVector<func::FuncOp> prepareExports(ModuleOp module, StringRef name,
                                         const PrepareOptions &options);

/// Runs and removes the transform script that `module` holds, if any.
LogicalResult applyOwnScript(ModuleOp module);

/// A module after `buildPreparePipeline`, and its entry.
struct Program {
  /// The entry is the function called `name`; or, if that is empty, the only
  /// public function, or else `main`. Reports errors to the context.
  static std::optional<Program> prepare(OwningOpRef<ModuleOp> module,
                                        StringRef name,
                                        const PrepareOptions &options);

  BlockArgument getArgument(unsigned position) const {
    return func::FuncOp(entry).getArgument(position);
  }

  OwningOpRef<ModuleOp> module;
  /// Takes and returns only what a checked entry point can.
  func::FuncOp entry;
  SmallVector<unsigned> written;
};

/// The positions of the arguments that a call may write.
SmallVector<unsigned> getWrittenArguments(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_PROGRAM_H
