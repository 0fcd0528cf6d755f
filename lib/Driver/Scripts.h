//===- Scripts.h - The scripts that wait in a module ------------*- C++ -*-===//
//
// A module may hold a script of its own, and that of a file. The file is read
// only once, since it may be a pipe: its module then has `tir.schedule_file`,
// and is left empty when it has run.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_DRIVER_SCRIPTS_H
#define TIR_LIB_DRIVER_SCRIPTS_H

#include "tir/Schedule/Schedule.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

/// Adds the script in the file `path` to `module`, unless `path` is empty, or
/// that module or one around it has had the script already.
LogicalResult addScriptFile(ModuleOp module, StringRef path);

bool holdsScript(ModuleOp module);

/// Whether the scripts of `module` need it as it is before the import.
bool needsGraphLevel(ModuleOp module);

/// Is given the names by which scripts look for blocks.
using ImportLinalg = function_ref<LogicalResult(ArrayRef<std::string>)>;

/// Runs and removes the scripts of `module`, and calls `import` when one first
/// asks for a tir block.
LogicalResult runScripts(ModuleOp module, Schedule &steps, ImportLinalg import);

/// Removes what is left of the scripts of files, whether they have run or not.
void removeScriptFiles(ModuleOp module);

} // namespace mlir::tir

#endif // TIR_LIB_DRIVER_SCRIPTS_H
