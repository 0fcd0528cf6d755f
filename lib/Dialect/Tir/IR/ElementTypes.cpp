//===- ElementTypes.cpp - MLIR's types and the table's rows ---------------===//

#include "ElementTypes.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tir;

const ElementType *tir::findElementType(Type type) {
  if (type.isIndex())
    return tir_runtime::findElementType(tir_runtime::Int, 64);
  if (type.isSignlessInteger(1))
    return tir_runtime::findElementType(tir_runtime::Bool, 8);
  if (auto integer = dyn_cast<IntegerType>(type))
    return tir_runtime::findElementType(integer.isUnsigned() ? tir_runtime::UInt
                                                             : tir_runtime::Int,
                                        integer.getWidth());
  if (auto complex = dyn_cast<ComplexType>(type))
    return isa<Float32Type, Float64Type>(complex.getElementType())
               ? tir_runtime::findElementType(tir_runtime::Complex,
                                              8 * *getStorageBytes(type))
               : nullptr;
  // Each float is a type of its own, which is named as it is written.
  StringRef name = type.getAbstractType().getName();
  if (isa<FloatType>(type) && name.consume_front("builtin."))
    for (const ElementType &row : tir_runtime::kElementTypes)
      if (name == row.mlir)
        return &row;
  return nullptr;
}

const ElementType &tir::getElementRow(Type type) {
  const ElementType *row = findElementType(getElementTypeOrSelf(type));
  assert(row && "not an element type");
  return *row;
}

bool tir::isElementType(Type type) { return findElementType(type) != nullptr; }

std::optional<int64_t> tir::getStorageBytes(Type type) {
  int64_t count = 1;
  if (auto vector = dyn_cast<VectorType>(type)) {
    count = static_cast<int64_t>(llvm::PowerOf2Ceil(vector.getNumElements()));
    type = vector.getElementType();
  }
  if (auto complex = dyn_cast<ComplexType>(type)) {
    count *= 2;
    type = complex.getElementType();
  }
  if (!type.isIntOrIndexOrFloat())
    return std::nullopt;
  int64_t bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  return count * static_cast<int64_t>(
                     llvm::PowerOf2Ceil(tir_runtime::countElementBytes(bits)));
}
