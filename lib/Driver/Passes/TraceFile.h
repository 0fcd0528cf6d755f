//===- TraceFile.h - Saving what a pass has scheduled -----------*- C++ -*-===//

#ifndef TIR_LIB_DRIVER_PASSES_TRACEFILE_H
#define TIR_LIB_DRIVER_PASSES_TRACEFILE_H

#include "tir/Schedule/Trace.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tir {

/// Writes `trace` as a script to the file `path`, unless that is empty. Refuses
/// to replace the file of `module`, or the pass's own `input`.
LogicalResult writeTrace(const Trace &trace, const std::string &path,
                         ModuleOp module, StringRef input);

} // namespace mlir::tir

#endif // TIR_LIB_DRIVER_PASSES_TRACEFILE_H
