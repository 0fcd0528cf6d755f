//===- TVMScript.h - tir as TVMScript ---------------------------*- C++ -*-===//

#ifndef TIR_LIB_EXPORT_TVMSCRIPT_TVMSCRIPT_H
#define TIR_LIB_EXPORT_TVMSCRIPT_TVMSCRIPT_H

#include "mlir/IR/Operation.h"

namespace mlir::tir {

struct TVMScriptOptions {
  /// Print a form that is the same for programs that differ only in the names
  /// of their variables, buffers and blocks, or in the order of the terms of an
  /// index. It has the same lines as the plain form.
  bool canonical = false;
};

/// Prints a module or a function, after `buildPreparePipeline`, as TVMScript.
/// Reports an op that has no such form to the context, and prints nothing.
LogicalResult printTVMScript(Operation *op, raw_ostream &stream,
                             const TVMScriptOptions &options = {});

/// Checks the blocks under `root` against what the Python parser says that they
/// declare, in `T.reads` and `T.writes`, and removes those declarations.
LogicalResult checkDeclaredRegions(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_EXPORT_TVMSCRIPT_TVMSCRIPT_H
