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

bool fitsStrides(const Parameter &parameter, int64_t rank, const int64_t *shape,
                 const int64_t *strides) {
  if (!parameter.layout)
    return isDense(rank, shape, strides);
  bool agrees = true;
  uint64_t step = 1;
  for (int64_t dim = rank; dim-- > 0; step *= shape[dim]) {
    if (shape[dim] == 0)
      return true;
    int64_t wanted = parameter.layout[1 + dim];
    agrees &= shape[dim] == 1 || wanted == kDynamic ||
              wanted == (strides ? strides[dim] : static_cast<int64_t>(step));
  }
  return agrees;
}

void describeBuffer(const Parameter &parameter, char *data, int64_t rank,
                    const int64_t *shape, const int64_t *strides,
                    int64_t *slots) {
  const int64_t *layout = parameter.layout;
  int64_t offset = layout && *layout != kDynamic ? *layout : 0;
  // As integers, since that address need not be of any object.
  slots[0] = slots[1] = static_cast<int64_t>(
      reinterpret_cast<uintptr_t>(data) -
      static_cast<uint64_t>(offset) * countElementBytes(parameter.bits));
  slots[2] = offset;
  int64_t *own = slots + 3 + rank;
  setDenseStrides(rank, shape, own);
  for (int64_t dim = 0; dim < rank; ++dim) {
    slots[3 + dim] = shape[dim];
    if (layout && layout[1 + dim] != kDynamic)
      own[dim] = layout[1 + dim];
    else if (layout && strides && shape[dim] > 1)
      own[dim] = strides[dim];
  }
}

static Message &addList(Message &why, int64_t count, const int64_t *numbers,
                        bool mayBeAny = false) {
  why.add("[");
  for (int64_t i = 0; i < count; ++i)
    why.add(i ? ", " : "")
        .add(mayBeAny && numbers[i] == kDynamic ? "?" : "%ld", numbers[i]);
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

static bool checkStrides(const Parameter &parameter, const Tensor &tensor,
                         Message &why) {
  if (!fitsStrides(parameter, tensor.rank, tensor.shape, tensor.strides)) {
    if (parameter.layout)
      addList(why.add("needs the strides "), tensor.rank, parameter.layout + 1,
              /*mayBeAny=*/true);
    else
      why.add("must be dense and row-major");
    return refuse(tensor.strides ? addList(why.add(", and has the strides "),
                                           tensor.rank, tensor.strides)
                                 : why.add(", and is dense and row-major"));
  }
  // In floating point, which cannot overflow.
  double span = 0;
  for (int32_t dim = 0; parameter.layout && tensor.strides && dim < tensor.rank;
       ++dim)
    span += __builtin_fabs(static_cast<double>(tensor.strides[dim])) *
            static_cast<double>(tensor.shape[dim] - 1);
  return span < 0x1p56 || refuse(addList(why.add("has the impossible strides "),
                                         tensor.rank, tensor.strides));
}

static bool checkMemory(const Parameter &parameter, const Tensor &tensor,
                        Message &why) {
  int64_t bytes = countElementBytes(tensor.bits);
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
  if (!checkStrides(parameter, tensor, why))
    return false;
  if (!tensor.data)
    return refuse(why.add("has null data"));
  int64_t alignment = countPartBytes(tensor.code, tensor.bits);
  if ((reinterpret_cast<uintptr_t>(tensor.data) + tensor.byteOffset) &
      (alignment - 1))
    return refuse(why.add("is not aligned to %ld bytes", alignment));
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
  return checkShape(parameter, *tensor, why) &&
         checkMemory(parameter, *tensor, why);
}

} // namespace tir_runtime
