//===- Residency.h - Where the buffers of a call are ----------------------===//

#ifndef TIR_LIB_RUNTIME_CUDA_RESIDENCY_H
#define TIR_LIB_RUNTIME_CUDA_RESIDENCY_H

// This serves programs that manage GPU memory themselves, and so have buffers
// on the host too. It is the same for a GPU and for the emulator.

#include "Cuda.h"

namespace tir_runtime::cuda {

/// The memory of the GPU.
struct Memory {
  Problem (*allocate)(size_t bytes, void *&block);
  void (*release)(void *block);
  Problem (*copy)(void *to, const void *from, size_t bytes, Direction);
};

/// Starts a function that may be called from outside. If it is, `arguments` are
/// on the GPU.
Problem beginFunction(const Memory &memory, View *arguments, int64_t count);

// What compiled code calls. A problem has no place; the caller adds that.
extern "C" {
/// `beginFunction`, for each target.
Problem tirCudaBegin(View *arguments, int64_t count);
Problem tirEmulatorBegin(View *arguments, int64_t count);
/// Ends such a function. The outermost leaves its `results` on the GPU, each in
/// a block that `release` takes, and frees all other memory there.
Problem tirGpuEnd(View *results, int64_t count);
/// Ends all of them, after a failure.
void tirGpuAbandon();

/// Completes a descriptor that has only its sizes.
Problem tirGpuAllocate(View *buffer, Residence residence);
/// `gpu.dealloc`.
Problem tirGpuDeallocate(View *buffer);
/// Goes before `memref.dealloc`, and leaves that only the host's memory.
Problem tirGpuRelease(View *buffer);
Problem tirGpuRegister(View *buffer);
Problem tirGpuUnregister(View *buffer);
/// The target and the source are dense, and have the same size.
Problem tirGpuCopy(View *both);

/// Fails unless upstream's rules let code on `side` use all `buffers`.
Problem tirGpuCheck(View *buffers, int64_t count, Side side);
/// Points the `buffers` that are not on `side` at copies there. Those that
/// overlap share one.
Problem tirGpuStage(View *buffers, int64_t count, Side side);
/// Undoes that, and copies back the ones that are written.
Problem tirGpuUnstage(View *buffers, int64_t count, Side side);
}

} // namespace tir_runtime::cuda

#endif // TIR_LIB_RUNTIME_CUDA_RESIDENCY_H
