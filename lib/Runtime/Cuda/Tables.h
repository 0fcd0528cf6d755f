//===- Tables.h - What compiled code tells the CUDA runtime -----*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_CUDA_TABLES_H
#define TIR_LIB_RUNTIME_CUDA_TABLES_H

#include <stdint.h>

namespace tir_runtime::cuda {

// NOLINTNEXTLINE(performance-enum-size): compiled code passes this width.
enum class Direction : int64_t { ToDevice, ToHost, WithinDevice };

struct Loaded;

/// The kernels of a program. The compiler fills it word by word.
struct Image {
  /// The cubin is null if there was no ptxas, and both if there is no kernel.
  const void *cubin;
  const char *ptx;
  int64_t numKernels;
  const char *const *names;
  /// What the driver has made of it, for each device so far.
  Loaded *loaded;
};

} // namespace tir_runtime::cuda

#endif // TIR_LIB_RUNTIME_CUDA_TABLES_H
