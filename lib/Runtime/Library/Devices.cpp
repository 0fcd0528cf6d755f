//===- Devices.cpp - The calls of a library for a GPU ---------------------===//

#include "Runtime.h"

namespace tir_runtime {

const Device kGpu = {
    kCudaDevice,
    cuda::getQueue,
    cuda::enter,
    [](size_t bytes) {
      void *block = nullptr;
      cuda::allocate(bytes, block);
      return block;
    },
    [](void *block, const cuda::Queue &queue) { cuda::release(block, queue); },
    [](void *to, const void *from, size_t bytes) {
      return cuda::tirCudaCopy("", to, from, bytes,
                               cuda::Direction::WithinDevice);
    }};

void setStream(void *stream) asm("tir.set_stream");
void setStream(void *stream) { cuda::getQueue().stream = stream; }

} // namespace tir_runtime
