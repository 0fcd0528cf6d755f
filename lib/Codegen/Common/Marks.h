//===- Marks.h - Attributes that outlast the LLVM conversion ----*- C++ -*-===//

#ifndef TIR_LIB_CODEGEN_COMMON_MARKS_H
#define TIR_LIB_CODEGEN_COMMON_MARKS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tir {

/// On a function that is to become a checked entry point.
inline constexpr llvm::StringLiteral kEntryPointMark = "tir.entry_point";

/// On a function: the positions that its non-overlapping pointers will have
/// among the LLVM arguments. Upstream drops `llvm.noalias` from a memref.
inline constexpr llvm::StringLiteral kNoAliasMark = "tir.noalias";

/// On a `tir.check` whose one value is the address of a whole diagnostic.
inline constexpr llvm::StringLiteral kRelayMark = "tir.relay";

/// What upstream's memref lowering calls under `use-generic-functions`.
inline constexpr llvm::StringLiteral kAllocFunction =
    "_mlir_memref_to_llvm_alloc";
inline constexpr llvm::StringLiteral kFreeFunction =
    "_mlir_memref_to_llvm_free";

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_COMMON_MARKS_H
