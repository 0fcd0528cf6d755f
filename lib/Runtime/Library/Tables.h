//===- Tables.h - What a library knows of its functions ---------*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_LIBRARY_TABLES_H
#define TIR_LIB_RUNTIME_LIBRARY_TABLES_H

// The files in this folder become bitcode, which the compiler links into each
// library that it makes. They include no header of the C or C++ library, so
// they compile for any target. The compiler fills these tables word by word.

#include "../ElementTypes.h"

namespace tir_runtime {

inline constexpr int64_t kUnranked = -1, kScalar = -2;
/// As in MLIR.
inline constexpr int64_t kDynamic = INT64_MIN;

struct Parameter {
  const char *name;
  int64_t code, bits, rank;
  /// A size that may be any is negative.
  const int64_t *shape;
  /// Null for a dense, row-major buffer. Else its offset and then its strides,
  /// of which one that may be any is `kDynamic`.
  const int64_t *layout = nullptr;
};

/// One bit that tells whether the CPU has an instruction set.
struct Feature {
  /// Null at the end of a list.
  const char *name;
  /// On x86-64, what to ask `cpuid`, and which of eax to edx holds the answer.
  /// On AArch64, `leaf` is what to ask `getauxval`.
  int64_t leaf, subleaf, word, bit;
  /// On x86-64, the registers that the system must save, as bits of XCR0.
  int64_t state;
};

struct Device;

struct Function {
  const char *name;
  /// See Conversion/EntryPoint.h.
  int32_t (*entry)(int64_t *slots, char *message);
  int64_t numArguments, numResults;
  /// The arguments, and then the results.
  const Parameter *parameters;
  const Feature *features;
  const Device *device;
};

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_LIBRARY_TABLES_H
