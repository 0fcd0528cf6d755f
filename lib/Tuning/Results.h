//===- Results.h - Scheduling by what tuning has found --------------------===//

#ifndef TIR_LIB_TUNING_RESULTS_H
#define TIR_LIB_TUNING_RESULTS_H

#include "AutoSchedule/Kernels.h"
#include "Database.h"

namespace mlir::tir {

inline constexpr StringLiteral kTunedAttr = "tir.tuned_kernels";

/// This machine's CPU, as the hardware of a `Setting`.
std::string describeHost();

/// The setting of code for `machine`. `hardware` and `threads` may be left
/// empty. They are then those of this process if the code is for that.
Setting getSetting(const Machine &machine, std::string hardware,
                   int64_t threads);

/// The results of `database` that suit `setting`, by the hash of their kernel.
/// An empty hardware stands for any, and then too few threads are better than
/// no result. 0 threads stand for the most.
std::map<std::string, const Record *> selectResults(const Database &database,
                                                    const Setting &setting);

/// Warns of the lines that were skipped.
void warnOfSkippedLines(const Database &database, MLIRContext *context);

/// As `autoSchedule`, but what has a result gets that, even in a function that
/// is not marked. One that cannot be used is passed over with a warning.
/// Returns how many were used. The transform dialect must be loaded.
unsigned scheduleByResults(Schedule &schedule, ModuleOp module,
                           const Machine &machine, bool onlyMarked,
                           const Database &database, const Setting &setting);

} // namespace mlir::tir

#endif // TIR_LIB_TUNING_RESULTS_H
