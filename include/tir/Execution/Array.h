//===- Array.h - Dense arrays on the host -----------------------*- C++ -*-===//

#ifndef TIR_EXECUTION_ARRAY_H
#define TIR_EXECUTION_ARRAY_H

#include "mlir/IR/Types.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <vector>

namespace mlir::tir {

/// A row-major array of one of tir's element types. A scalar has rank 0.
class Array {
public:
  static llvm::Expected<Array> createZeros(Type element,
                                           ArrayRef<int64_t> shape);

  Type getElementType() const { return element; }
  ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getNumElements() const { return numElements; }
  int64_t getElementBytes() const { return elementBytes; }
  size_t getNumBytes() const { return numElements * elementBytes; }
  char *getData() const { return data; }

  /// Element `index` in row-major order, of an array of floats or of integers.
  double getFloat(int64_t index) const;
  int64_t getInteger(int64_t index) const;
  /// Element `index` of any array, as text.
  std::string formatElement(int64_t index) const;
  /// `[3, 0]` for a position in row-major order.
  std::string formatPosition(int64_t index) const;

  /// Floats in [-1, 1), booleans, or integers from 1 to 9. The same on every
  /// machine.
  void fillRandom(uint64_t seed);

private:
  Array() = default;

  Type element;
  SmallVector<int64_t> shape;
  int64_t numElements = 1, elementBytes = 1;
  std::unique_ptr<char, decltype(&std::free)> storage = {nullptr, &std::free};
  char *data = nullptr;
};

/// The memory of a dense, row-major argument. A scalar has rank 0.
struct ArrayView {
  void *data;
  ArrayRef<int64_t> shape;
};

llvm::Expected<std::vector<Array>> cloneAll(ArrayRef<Array> arrays);

/// `128x?xf32`, or `f32` for a scalar.
std::string formatArrayType(Type element, ArrayRef<int64_t> shape);

/// How the results of two runs differ.
struct Difference {
  /// The greatest absolute difference of finite elements.
  double greatest = 0;
  /// Elements that differ by more than rounding explains, and the first of
  /// them.
  int64_t count = 0, first = 0;
};

/// Compares arrays of one type and shape. Integers must be equal, and NaNs and
/// infinities must match. Other floats may differ by a fraction of the largest
/// finite `expected`: the square root of their type's epsilon, over 4.
Difference compare(const Array &actual, const Array &expected);

} // namespace mlir::tir

#endif // TIR_EXECUTION_ARRAY_H
