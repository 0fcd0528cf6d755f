//===- Array.h - Dense arrays -----------------------------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_ARRAY_H
#define TIR_LIB_EXECUTION_ARRAY_H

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
  /// On the GPU of the calling thread, with elements that are not set. The text
  /// of an error is a whole diagnostic, as it is for `copyFrom`.
  static llvm::Expected<Array> createOnDevice(Type element,
                                              ArrayRef<int64_t> shape);
  /// On memory that `owner` keeps.
  static Array adopt(Type element, ArrayRef<int64_t> shape, char *data,
                     std::shared_ptr<void> owner, bool isOnDevice);

  Array(Array &&) noexcept = default;
  Array &operator=(Array &&) noexcept = default;

  /// If so, its elements can only be copied.
  bool isOnDevice() const { return onDevice; }
  /// Takes the elements of `other`, which has as many bytes.
  llvm::Error copyFrom(const Array &other);

  Type getElementType() const { return element; }
  ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getNumElements() const { return numElements; }
  int64_t getElementBytes() const { return elementBytes; }
  size_t getNumBytes() const { return numElements * elementBytes; }
  char *getData() const { return data; }
  const std::shared_ptr<void> &getOwner() const { return storage; }

  /// For complex numbers, the same memory as floats, with a last dimension
  /// of 2.
  Array getParts() const;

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
  Array(Type element, ArrayRef<int64_t> shape);

  Type element;
  SmallVector<int64_t> shape;
  int64_t numElements = 1, elementBytes = 1;
  std::shared_ptr<void> storage;
  char *data = nullptr;
  bool onDevice = false;
};

/// The memory of an argument, from its first element. A scalar has rank 0.
struct ArrayView {
  void *data;
  ArrayRef<int64_t> shape;
  /// In elements. It is empty if the array is dense and row-major.
  ArrayRef<int64_t> strides = {};
};

/// Copies on the host; or on the GPU, for the positions that `toDevice` picks.
llvm::Expected<std::vector<Array>>
cloneAll(ArrayRef<Array> arrays, function_ref<bool(size_t)> toDevice = nullptr);

/// Frees `block` of the GPU, on the present stream of the calling thread.
std::shared_ptr<void> ownOnDevice(void *block);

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

#endif // TIR_LIB_EXECUTION_ARRAY_H
