//===- ElementTypes.h - The table of element types --------------*- C++ -*-===//
//
// The runtime, the compiler and Python all read this one table. It includes no
// header of the C++ library, since the runtime is freestanding.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_LIB_RUNTIME_ELEMENTTYPES_H
#define TIR_LIB_RUNTIME_ELEMENTTYPES_H

#include <stdint.h>

namespace tir_runtime {

/// DLPack's `DLDataTypeCode`.
enum TypeCode : uint8_t { Int = 0, UInt, Float, BFloat = 4, Complex, Bool };

struct ElementType {
  /// In NumPy or ml_dtypes, in PyTorch, and in TVMScript.
  const char *name;
  const char *mlir;
  /// In DLPack. `bits` is what an element takes in memory.
  uint8_t code, bits;
  /// In a .npy file, without the byte order. The types of ml_dtypes are stored
  /// as raw bytes, `V`.
  const char *npy;
  /// A scalar in C. A float that C lacks is passed as its bits, and a complex
  /// number as the address of its two parts.
  const char *c;
};

// clang-format off
inline constexpr ElementType kElementTypes[] = {
    {"bool",     "i1",   Bool,    8, "b1", "bool"},
    {"int8",     "i8",   Int,     8, "i1", "int8_t"},
    {"int16",    "i16",  Int,    16, "i2", "int16_t"},
    {"int32",    "i32",  Int,    32, "i4", "int32_t"},
    {"int64",    "i64",  Int,    64, "i8", "int64_t"},
    {"uint8",    "ui8",  UInt,    8, "u1", "uint8_t"},
    {"uint16",   "ui16", UInt,   16, "u2", "uint16_t"},
    {"uint32",   "ui32", UInt,   32, "u4", "uint32_t"},
    {"uint64",   "ui64", UInt,   64, "u8", "uint64_t"},
    {"float16",  "f16",  Float,  16, "f2", "uint16_t"},
    {"bfloat16", "bf16", BFloat, 16, "V2", "uint16_t"},
    {"float32",  "f32",  Float,  32, "f4", "float"},
    {"float64",  "f64",  Float,  64, "f8", "double"},
    {"complex64",  "complex<f32>", Complex,  64, "c8",  "float"},
    {"complex128", "complex<f64>", Complex, 128, "c16", "double"},
};
// clang-format on

/// The row of a DLPack type, or null.
constexpr const ElementType *findElementType(int64_t code, int64_t bits) {
  for (const ElementType &type : kElementTypes)
    if (type.code == code && type.bits == bits)
      return &type;
  return nullptr;
}

/// The bytes that one element of `bits` takes, when it is stored alone.
constexpr int64_t countElementBytes(int64_t bits) {
  return bits <= 8 ? 1 : (bits + 7) / 8;
}

/// The bytes of each part of a complex element, or of any other element. They
/// are also its alignment.
constexpr int64_t countPartBytes(int64_t code, int64_t bits) {
  return countElementBytes(code == Complex ? bits / 2 : bits);
}

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_ELEMENTTYPES_H
