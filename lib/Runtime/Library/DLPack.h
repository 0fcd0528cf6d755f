//===- DLPack.h - The layouts of DLPack's tensors ---------------*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_LIBRARY_DLPACK_H
#define TIR_LIB_RUNTIME_LIBRARY_DLPACK_H

#include <stdint.h>

namespace tir_runtime {

inline constexpr int32_t kCpuDevice = 1, kCudaDevice = 2;

/// Plain memory, and memory that CUDA or ROCm have pinned.
inline bool isOnCpu(int32_t deviceType) {
  return deviceType == kCpuDevice || deviceType == 3 || deviceType == 11;
}

/// CUDA's own memory, and its managed memory.
inline bool isOnGpu(int32_t deviceType) {
  return deviceType == kCudaDevice || deviceType == 13;
}

/// `DLTensor`.
struct Tensor {
  char *data;
  int32_t deviceType, deviceId, rank;
  uint8_t code, bits;
  uint16_t lanes;
  const int64_t *shape, *strides;
  uint64_t byteOffset;
};

/// `DLManagedTensor`.
struct ManagedTensor {
  Tensor tensor;
  void *manager;
  void (*deleter)(ManagedTensor *);
};

/// `DLManagedTensorVersioned`.
struct VersionedTensor {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  Tensor tensor;
};

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_LIBRARY_DLPACK_H
