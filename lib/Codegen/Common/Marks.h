//===- Marks.h - Attributes that outlast the LLVM conversion ----*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_MARKS_H
#define TIR_LIB_CODEGEN_COMMON_MARKS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

inline constexpr llvm::StringLiteral kEntryPointMark = "tir.entry_point";
inline constexpr llvm::StringLiteral kStridedArgumentsMark =
    "tir.strided_arguments";
inline constexpr llvm::StringLiteral kNoAliasMark = "tir.noalias";
inline constexpr llvm::StringLiteral kRelayMark = "tir.relay";

/// What upstream's memref lowering calls under `use-generic-functions`.
inline constexpr llvm::StringLiteral kAllocFunction =
    "_mlir_memref_to_llvm_alloc";
inline constexpr llvm::StringLiteral kFreeFunction =
    "_mlir_memref_to_llvm_free";

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_MARKS_H
