//===- Buffers.h - Giving temporaries their memory --------------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_BUFFERS_H
#define TIR_LIB_CODEGEN_COMMON_BUFFERS_H

#include "tir/Dialect/Tir/IR/Tir.h"

namespace mlir::memref {
class AllocaOp;
} // namespace mlir::memref

namespace mlir::tir {

inline constexpr StringLiteral kAlignmentsMark = "tir.alignments";

/// Replaces each `memref.dim` of `alloc` by the size, ahead of a change to it.
void foldSizes(AllocBufferOp alloc);

/// What --tir-compact-buffers does, once the blocks are lowered or before.
void compactTemporaries(Operation *root);

/// Threads may have small stacks, and nothing can report running out of one.
inline constexpr int64_t kMaxStackBuffer = int64_t(32) << 10;
inline constexpr int64_t kMaxStackFrame = int64_t(256) << 10;

/// Replaces `stack` by memory that is freed where its block ends, or its
/// function if it is at the start of that.
void moveToHeap(memref::AllocaOp stack);

/// Takes each `memref.alloca` under `root` that could exhaust the stack off it.
void limitStackBuffers(Operation *root);

/// Each memref of unknown rank has a descriptor on the stack. This gives those
/// of a loop's iteration back at its end.
void releaseDescriptors(Operation *root);

/// Which temporaries may be on the stack. Null stands for all.
using StackTest = function_ref<bool(AllocBufferOp)>;

/// What --tir-allocate-buffers does to `tir.alloc_buffer`.
void allocateTemporaries(Operation *root, StackTest mayUseStack = nullptr);

/// All that it does, once the blocks are lowered.
void allocateBuffers(Operation *root, StackTest mayUseStack = nullptr);

bool isKernelCall(Operation *op);

/// Whether `op` is a parallel loop that is inside no other.
bool hasThreads(Operation *op);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_BUFFERS_H
