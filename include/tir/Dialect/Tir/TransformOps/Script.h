//===- Script.h - Schedules as transform scripts ----------------*- C++ -*-===//

#ifndef TIR_DIALECT_TIR_TRANSFORMOPS_SCRIPT_H
#define TIR_DIALECT_TIR_TRANSFORMOPS_SCRIPT_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tir {

class Schedule;
struct Trace;

/// Adds the `transform.tir.*` ops to the transform dialect.
void registerTransformDialectExtension(DialectRegistry &registry);

/// Moves the transform script that `module` holds into a module of its own.
/// Returns null if there is none.
OwningOpRef<ModuleOp> extractScript(ModuleOp module);

/// Runs `@__transform_main` of `script` on `payload`. The `transform.tir.*` ops
/// work through `schedule`, whose root must be or hold `payload`. When the
/// script first asks for a tir block or loop, `import` is called to make them.
LogicalResult applyScript(ModuleOp script, Operation *payload,
                          Schedule &schedule,
                          function_ref<LogicalResult()> import = nullptr);

/// Prints a script that repeats `trace`. The transform dialect must be loaded.
void printAsScript(const Trace &trace, MLIRContext *context,
                   raw_ostream &stream);

} // namespace mlir::tir

#endif // TIR_DIALECT_TIR_TRANSFORMOPS_SCRIPT_H
