//===- DLPack.h - The layouts of DLPack's tensors ---------------*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_LIBRARY_DLPACK_H
#define TIR_LIB_RUNTIME_LIBRARY_DLPACK_H

#include <stdint.h>

namespace tir_runtime {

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

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_LIBRARY_DLPACK_H
