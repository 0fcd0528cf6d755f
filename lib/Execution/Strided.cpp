//===- Strided.cpp - Dense arrays for strided arguments -------------------===//

#include "Strided.h"

#include <cstring>

using namespace mlir;
using namespace mlir::tir;

llvm::Expected<StridedCopy> StridedCopy::of(const Array &dense,
                                            ArrayRef<int64_t> wanted) {
  SmallVector<int64_t> strides(wanted);
  uint64_t span = 1, offset = 0;
  for (bool isOpen : {false, true}) {
    for (size_t dim : llvm::reverse(llvm::seq(wanted.size()))) {
      if (ShapedType::isDynamic(wanted[dim]) != isOpen)
        continue;
      if (isOpen)
        strides[dim] = static_cast<int64_t>(span);
      auto reach = llvm::SaturatingMultiply<uint64_t>(
          llvm::AbsoluteValue(strides[dim]), dense.getShape()[dim] - 1);
      offset += strides[dim] < 0 ? reach : 0;
      span = std::min<uint64_t>(llvm::SaturatingAdd(span, reach), INT64_MAX);
    }
  }
  llvm::Expected<Array> room =
      (dense.isOnDevice() ? Array::createOnDevice : Array::createZeros)(
          dense.getElementType(), static_cast<int64_t>(span));
  if (!room)
    return llvm::createStringError((dense.isOnDevice() ? "" : "error: ") +
                                   toString(room.takeError()));
  StridedCopy copy(dense, std::move(*room));
  copy.strides = std::move(strides);
  copy.offset = static_cast<int64_t>(offset);
  if (llvm::Error error = copy.copy(/*isBack=*/false))
    return error;
  return copy;
}

ArrayView StridedCopy::getView() const {
  return {room.getData() + offset * room.getElementBytes(), dense->getShape(),
          strides};
}

llvm::Error StridedCopy::copyBack() const { return copy(/*isBack=*/true); }

/// Another owner of the memory of `array`.
static Array share(const Array &array) {
  return Array::adopt(array.getElementType(), array.getShape(), array.getData(),
                      array.getOwner(), array.isOnDevice());
}

llvm::Error StridedCopy::copy(bool isBack) const {
  std::vector<Array> both;
  both.push_back(share(*dense));
  both.push_back(share(room));
  // The elements of a GPU's arrays move on the host.
  if (room.isOnDevice())
    if (llvm::Error error = cloneAll(both).moveInto(both))
      return error;
  int64_t bytes = room.getElementBytes();
  for (int64_t index : llvm::seq(dense->getNumElements())) {
    int64_t place = offset, rest = index;
    for (size_t dim : llvm::reverse(llvm::seq(strides.size()))) {
      place += rest % dense->getShape()[dim] * strides[dim];
      rest /= dense->getShape()[dim];
    }
    char *packed = both[0].getData() + index * bytes;
    char *spread = both[1].getData() + place * bytes;
    std::memcpy(isBack ? packed : spread, isBack ? spread : packed, bytes);
  }
  if (!room.isOnDevice())
    return llvm::Error::success();
  return share(isBack ? *dense : room).copyFrom(both[isBack ? 0 : 1]);
}
