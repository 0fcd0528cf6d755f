//===- Array.cpp - Dense arrays -------------------------------------------===//

#include "Array.h"

#include "Device.h"
#include "Runtime/Cuda/Cuda.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <cstring>
#include <random>

using namespace mlir;
using namespace mlir::tir;
namespace cuda = tir_runtime::cuda;

/// A cache line, and the widest vector.
static constexpr size_t kAlignment = 64;

std::string tir::formatArrayType(Type element, ArrayRef<int64_t> shape) {
  std::string text;
  for (int64_t size : shape)
    text += (ShapedType::isDynamic(size) ? "?" : std::to_string(size)) + "x";
  llvm::raw_string_ostream(text) << element;
  return text;
}

Array::Array(Type element, ArrayRef<int64_t> shape)
    : element(element), shape(shape),
      elementBytes(getStorageBytes(element).value_or(1)) {
  uint64_t count = 1;
  for (int64_t size : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, size);
  numElements = static_cast<int64_t>(count);
}

llvm::Expected<Array> Array::createZeros(Type element,
                                         ArrayRef<int64_t> shape) {
  Array array(element, shape);
  // From calloc, whose pages cost nothing until they are touched.
  void *block =
      std::calloc(llvm::SaturatingMultiplyAdd<uint64_t>(
                      array.numElements, array.elementBytes, kAlignment),
                  1);
  if (!block)
    return llvm::createStringError("there is no memory for an array of " +
                                   formatArrayType(element, shape));
  array.storage.reset(block, std::free);
  array.data = static_cast<char *>(block) +
               llvm::offsetToAlignedAddr(block, llvm::Align(kAlignment));
  return array;
}

std::shared_ptr<void> tir::ownOnDevice(void *block) {
  return {block,
          [queue = cuda::getQueue()](void *own) { cuda::release(own, queue); }};
}

Array Array::adopt(Type element, ArrayRef<int64_t> shape, char *data,
                   std::shared_ptr<void> owner, bool isOnDevice) {
  Array array(element, shape);
  array.storage = std::move(owner);
  array.data = data;
  array.onDevice = isOnDevice;
  return array;
}

llvm::Expected<Array> Array::createOnDevice(Type element,
                                            ArrayRef<int64_t> shape) {
  Array sizes(element, shape);
  void *block = nullptr;
  if (llvm::Error error =
          toError(cuda::allocate(llvm::SaturatingMultiply<uint64_t>(
                                     sizes.numElements, sizes.elementBytes),
                                 block)))
    return error;
  return adopt(element, shape, static_cast<char *>(block), ownOnDevice(block),
               /*isOnDevice=*/true);
}

llvm::Error Array::copyFrom(const Array &other) {
  if (onDevice || other.onDevice)
    return toError(cuda::tirCudaCopy("", data, other.data, getNumBytes(),
                                     !onDevice ? cuda::Direction::ToHost
                                     : other.onDevice
                                         ? cuda::Direction::WithinDevice
                                         : cuda::Direction::ToDevice));
  std::memcpy(data, other.data, getNumBytes());
  return llvm::Error::success();
}

llvm::Expected<std::vector<Array>>
tir::cloneAll(ArrayRef<Array> arrays, function_ref<bool(size_t)> toDevice) {
  std::vector<Array> copies;
  for (const Array &array : arrays) {
    bool isForDevice = toDevice && toDevice(copies.size());
    llvm::Expected<Array> copy =
        (isForDevice ? Array::createOnDevice : Array::createZeros)(
            array.getElementType(), array.getShape());
    if (!copy)
      return llvm::createStringError((isForDevice ? "" : "error: ") +
                                     toString(copy.takeError()));
    if (llvm::Error error = copy->copyFrom(array))
      return error;
    copies.push_back(std::move(*copy));
  }
  return copies;
}

template <typename T>
static T readAs(const char *data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

static APInt readBits(const char *data, int64_t index, int64_t bytes) {
  APInt bits(8 * bytes, 0);
  llvm::LoadIntFromMemory(
      bits, reinterpret_cast<const uint8_t *>(data + index * bytes), bytes);
  return bits;
}

Array Array::getParts() const {
  SmallVector<int64_t> sizes = shape;
  sizes.push_back(2);
  return adopt(cast<ComplexType>(element).getElementType(), sizes, data,
               storage, onDevice);
}

int64_t Array::getInteger(int64_t index) const {
  APInt bits = readBits(data, index, elementBytes);
  return element.isUnsignedInteger() ? static_cast<int64_t>(bits.getZExtValue())
                                     : bits.getSExtValue();
}

double Array::getFloat(int64_t index) const {
  if (elementBytes == sizeof(float))
    return readAs<float>(data, index);
  if (elementBytes == sizeof(double))
    return readAs<double>(data, index);
  return APFloat(cast<FloatType>(element).getFloatSemantics(),
                 readBits(data, index, elementBytes))
      .convertToDouble();
}

std::string Array::formatElement(int64_t index) const {
  if (isa<ComplexType>(element)) {
    std::string imaginary = getParts().formatElement(2 * index + 1);
    return getParts().formatElement(2 * index) +
           (imaginary.front() == '-' ? "" : "+") + imaginary + "j";
  }
  if (element.isUnsignedInteger())
    return std::to_string(static_cast<uint64_t>(getInteger(index)));
  if (!element.isFloat())
    return std::to_string(getInteger(index));
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.7g", getFloat(index));
  return text;
}

std::string Array::formatPosition(int64_t index) const {
  SmallVector<std::string> parts;
  for (int64_t size : llvm::reverse(shape)) {
    parts.insert(parts.begin(), std::to_string(index % size));
    index /= size;
  }
  return "[" + llvm::join(parts, ", ") + "]";
}

void Array::fillRandom(uint64_t seed) {
  if (isa<ComplexType>(element))
    return getParts().fillRandom(seed);
  // The engine is the same everywhere; the standard's distributions are not.
  std::mt19937_64 engine(seed);
  auto real = dyn_cast<FloatType>(element);
  for (int64_t index : llvm::seq(numElements)) {
    uint64_t bits = engine();
    if (real) {
      APFloat value(std::ldexp(static_cast<double>(bits >> 11), -52) - 1);
      bool isInexact = false;
      value.convert(real.getFloatSemantics(), APFloat::rmTowardZero,
                    &isInexact);
      bits = value.bitcastToAPInt().getZExtValue();
    } else {
      // Never 0, which might be a divisor.
      bits = element.isInteger(1) ? bits % 2 : bits % 9 + 1;
    }
    llvm::StoreIntToMemory(
        APInt(64, bits).trunc(8 * elementBytes),
        reinterpret_cast<uint8_t *>(data + index * elementBytes), elementBytes);
  }
}

Difference tir::compare(const Array &actual, const Array &expected) {
  if (isa<ComplexType>(expected.getElementType())) {
    // It counts parts, and the two of one element count once at least.
    Difference parts = compare(actual.getParts(), expected.getParts());
    return {parts.greatest, (parts.count + 1) / 2, parts.first / 2};
  }
  auto real = dyn_cast<FloatType>(expected.getElementType());
  auto indices = llvm::seq(expected.getNumElements());
  double tolerance = 0;
  if (real) {
    for (int64_t index : indices)
      if (double value = expected.getFloat(index); std::isfinite(value))
        tolerance = std::max(tolerance, std::abs(value));
    tolerance *= std::sqrt(std::ldexp(
                     1, 1 - static_cast<int>(real.getFPMantissaWidth()))) /
                 4;
  }

  Difference difference;
  auto isClose = [&](int64_t index) {
    if (!real)
      return actual.getInteger(index) == expected.getInteger(index);
    double lhs = actual.getFloat(index), rhs = expected.getFloat(index);
    if (!std::isfinite(lhs) || !std::isfinite(rhs))
      return lhs == rhs || (std::isnan(lhs) && std::isnan(rhs));
    difference.greatest = std::max(difference.greatest, std::abs(lhs - rhs));
    return std::abs(lhs - rhs) <= tolerance;
  };
  for (int64_t index : indices)
    if (!isClose(index) && difference.count++ == 0)
      difference.first = index;
  return difference;
}
