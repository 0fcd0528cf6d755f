//===- Tensors.cpp - Checking the tensors of a call -----------------------===//

#include "Runtime.h"

namespace tir_runtime {

bool isDense(int64_t rank, const int64_t *shape, const int64_t *strides) {
  bool agrees = true;
  uint64_t step = 1;
  for (int64_t dim = rank; strides && dim-- > 0; step *= shape[dim]) {
    if (shape[dim] == 0)
      return true;
    agrees &= shape[dim] == 1 || static_cast<uint64_t>(strides[dim]) == step;
  }
  return agrees;
}

void setDenseStrides(int64_t rank, const int64_t *shape, int64_t *strides) {
  uint64_t step = 1;
  for (int64_t dim = rank; dim-- > 0; step *= shape[dim])
    strides[dim] = static_cast<int64_t>(step);
}

static Message &addList(Message &why, int64_t count, const int64_t *numbers,
                        bool mayBeAny = false) {
  why.add("[");
  for (int64_t i = 0; i < count; ++i)
    why.add(i ? ", " : "")
        .add(mayBeAny && numbers[i] < 0 ? "?" : "%ld", numbers[i]);
  return why.add("]");
}

static Message &addType(Message &why, int64_t code, int64_t bits) {
  const ElementType *type = findElementType(code, bits);
  return type ? why.add("%s", type->name)
              : why.add("%ld bits of type code %ld", bits, code);
}

static bool refuse(Message &) { return false; }

static bool checkShape(const Parameter &parameter, const Tensor &tensor,
                       Message &why) {
  if (tensor.rank < 0 ||
      (tensor.rank > kMaxRank && tensor.rank != parameter.rank))
    return refuse(why.add("has the rank %d", tensor.rank));
  if (tensor.rank > 0 && !tensor.shape)
    return refuse(why.add("has a null shape"));
  if (parameter.rank == kUnranked)
    return true;
  bool fits = tensor.rank == parameter.rank;
  for (int64_t dim = 0; fits && dim < parameter.rank; ++dim)
    fits =
        parameter.shape[dim] < 0 || parameter.shape[dim] == tensor.shape[dim];
  if (fits)
    return true;
  addList(why.add("needs the shape "), parameter.rank, parameter.shape,
          /*mayBeAny=*/true);
  return refuse(addList(why.add(", and has "), tensor.rank, tensor.shape));
}

static bool checkMemory(const Tensor &tensor, Message &why) {
  int64_t elementBytes = countElementBytes(tensor.bits), bytes = elementBytes;
  bool isEmpty = false;
  for (int32_t dim = 0; dim < tensor.rank; ++dim) {
    int64_t size = tensor.shape[dim];
    isEmpty |= size == 0;
    if (size < 0 || __builtin_mul_overflow(bytes, size ? size : 1, &bytes))
      return refuse(addList(why.add("has the impossible shape "), tensor.rank,
                            tensor.shape));
  }
  if (isEmpty)
    return true;
  if (!isDense(tensor.rank, tensor.shape, tensor.strides))
    return refuse(
        addList(why.add("must be dense and row-major, and has the strides "),
                tensor.rank, tensor.strides));
  if (!tensor.data)
    return refuse(why.add("has null data"));
  if ((reinterpret_cast<uintptr_t>(tensor.data) + tensor.byteOffset) &
      (elementBytes - 1))
    return refuse(why.add("is not aligned to %ld bytes", elementBytes));
  return true;
}

bool checkTensor(const Parameter &parameter, const Tensor *tensor,
                 const Device &device, Message &why) {
  if (!tensor)
    return refuse(why.add("is null"));
  bool needsGpu = device.type == kCudaDevice;
  if (!(needsGpu ? isOnGpu : isOnCpu)(tensor->deviceType))
    return refuse(why.add("must be on %s, and has device type %d",
                          needsGpu ? "a CUDA GPU" : "the CPU",
                          tensor->deviceType));
  if (tensor->code != parameter.code || tensor->bits != parameter.bits ||
      tensor->lanes != 1) {
    addType(why.add("needs elements of "), parameter.code, parameter.bits);
    addType(why.add(", and has "), tensor->code, tensor->bits);
    return refuse(why.add(tensor->lanes == 1 ? "" : "x%d", tensor->lanes));
  }
  return checkShape(parameter, *tensor, why) && checkMemory(*tensor, why);
}

} // namespace tir_runtime
