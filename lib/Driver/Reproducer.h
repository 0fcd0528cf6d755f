//===- Reproducer.h - Running passes so that tir-opt can too ----*- C++ -*-===//

#ifndef TIR_LIB_DRIVER_REPRODUCER_H
#define TIR_LIB_DRIVER_REPRODUCER_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::tir {

/// `module`, as `tir-opt` prints it.
std::string printModule(ModuleOp module);

/// `module` and `passes` as text, for `tir-opt --run-reproducer`.
std::string printReproducer(const PassManager &passes, ModuleOp module);

/// Every compile runs its passes through this. If `TIR_MLIR_DUMP_DIR` is set,
/// it leaves there the reproducer `STAGE-HASH.mlir`, and the result
/// `STAGE-HASH.out.mlir`.
LogicalResult runPipeline(PassManager &passes, ModuleOp module,
                          StringRef stage);

} // namespace mlir::tir

#endif // TIR_LIB_DRIVER_REPRODUCER_H
