//===- Report.h - What tir-run prints ---------------------------*- C++ -*-===//

#ifndef TIR_TOOLS_TIR_RUN_REPORT_H
#define TIR_TOOLS_TIR_RUN_REPORT_H

#include "Execution/Executable.h"

namespace mlir::tir {

/// A result, or an argument that was written.
struct Output {
  std::string name;
  const Array *array;
};

struct Report {
  std::string entry;
  unsigned threads = 1;
  double compileSeconds = 0;
  /// With --tuning-db.
  std::optional<unsigned> tunedKernels;
  std::vector<Output> outputs;
  /// After --check: the greatest difference from the plain loops.
  std::optional<double> difference;
  /// Of the one call, unless `isBenchmark`.
  Timing timing;
  bool isBenchmark = false;
  /// After --profile: the kernels that ran, the slowest first.
  std::optional<std::vector<KernelTime>> kernels;
  /// The same for a GPU or the emulator, in one call.
  std::optional<std::vector<GpuKernel>> gpuKernels;

  /// `times` are for all the runs of `timing`.
  void setKernels(std::vector<KernelTime> times);
  void printText(raw_ostream &stream, bool withOutputs) const;
  void printJson(raw_ostream &stream) const;
};

} // namespace mlir::tir

#endif // TIR_TOOLS_TIR_RUN_REPORT_H
