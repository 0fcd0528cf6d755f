//===- IntrinsicRunner.h - Running an intrinsic to test it ------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_INTRINSICRUNNER_H
#define TIR_LIB_EXECUTION_INTRINSICRUNNER_H

#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "TileComparison.h"

namespace mlir::tir {

/// Runs the implementation in `source` against its description, on this CPU or
/// else in the emulator. A child process does that, so a crash is a verdict.
IntrinsicVerdict runIntrinsic(StringRef source, const TileTrials &trials = {});

/// Has contexts test each intrinsic in that way before they use it.
void registerIntrinsicRunner(DialectRegistry &registry);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_INTRINSICRUNNER_H
