//===- Accesses.h - Flat and wide loads and stores --------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_GPU_KERNEL_ACCESSES_H
#define TIR_LIB_CODEGEN_GPU_KERNEL_ACCESSES_H

#include "Kernel.h"

namespace mlir::tir {

/// Gives the buffers of `kernel` one dimension, and so each access one
/// subscript. A local tile with constant subscripts becomes scalars.
void flattenAccesses(const Kernel &kernel);

/// Moves the larger arrays of each thread from local to global memory. The host
/// may then launch the blocks in rounds, which use that memory in turn.
void spillLocalArrays(const Kernel &kernel);

/// What the host must test before it launches a kernel with wide accesses.
struct Alignments {
  bool empty() const { return buffers.empty() && multiples.empty(); }

  /// These start at a multiple of `Gpu::kAccessBytes`.
  SetVector<Value> buffers;
  /// Each says that a stride or an offset is a multiple of some number.
  SmallVector<Condition> multiples;
};

/// Merges neighbouring flat accesses, and makes copies asynchronous where they
/// are marked so. With `assumed`, adds to that whatever makes more of them
/// merge.
void mergeAccesses(const Kernel &kernel, Alignments *assumed);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_KERNEL_ACCESSES_H
