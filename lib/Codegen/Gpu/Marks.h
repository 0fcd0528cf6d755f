//===- Marks.h - What the GPU passes leave for each other -------*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_GPU_MARKS_H
#define TIR_LIB_CODEGEN_GPU_MARKS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

inline constexpr llvm::StringLiteral kUnalignedMark = "tir.unaligned";

/// On a launch, which hands it on to its kernel: the value of `kResidentKey`.
inline constexpr llvm::StringLiteral kResidentMark = "nvvm.minctasm";

inline constexpr llvm::StringLiteral kOnGpuMark = "tir.on_gpu";
inline constexpr llvm::StringLiteral kFailureMark = "tir.failure";
inline constexpr llvm::StringLiteral kBuffersMark = "tir.buffers";

/// The global by which the host's code names the kernels to the runtime. It is
/// only declared until they are embedded or emulated.
inline constexpr llvm::StringLiteral kImageName = "tir.image";
inline constexpr llvm::StringLiteral kResourcesMark = "tir.resources";

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_MARKS_H
