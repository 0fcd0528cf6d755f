//===- Replay.h - The traces of tuning records ----------------------------===//

#ifndef TIR_LIB_TUNING_REPLAY_H
#define TIR_LIB_TUNING_REPLAY_H

#include "tir/Schedule/Schedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tir {

// The transform dialect must be loaded for these.

/// The steps of `trace` on `function`, as a script that uses no name. So it
/// suits each function of that structure.
std::string printForRecord(Trace trace, func::FuncOp function);

/// Takes the steps of such a script on `function`, or none at all. The script
/// may be anything: it gets only steps that are proved to keep the result.
Outcome<> replayRecord(Schedule &schedule, func::FuncOp function,
                       StringRef script);

/// Adds a public function that only calls `function`.
func::FuncOp addCaller(func::FuncOp function);

} // namespace mlir::tir

#endif // TIR_LIB_TUNING_REPLAY_H
