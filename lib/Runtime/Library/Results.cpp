//===- Results.cpp - Handing results over to the caller -------------------===//

#include "Runtime.h"

namespace tir_runtime {

static cuda::Problem copyDims(const Device &device, int64_t elementBytes,
                              int64_t rank, const int64_t *sizes,
                              const char *from, const int64_t *fromStrides,
                              char *to, const int64_t *toStrides) {
  if (isDense(rank, sizes, fromStrides) && isDense(rank, sizes, toStrides)) {
    int64_t bytes = elementBytes;
    for (int64_t dim = 0; dim < rank; ++dim)
      bytes *= sizes[dim];
    return bytes ? device.copy(to, from, bytes) : nullptr;
  }
  cuda::Problem problem = nullptr;
  for (int64_t i = 0; i < *sizes && !problem; ++i)
    problem = copyDims(device, elementBytes, rank - 1, sizes + 1,
                       from + i * *fromStrides * elementBytes, fromStrides + 1,
                       to + i * *toStrides * elementBytes, toStrides + 1);
  return problem;
}

cuda::Problem copyElements(const Device &device, int64_t elementBytes,
                           int64_t rank, Descriptor &from, Descriptor &to) {
  return copyDims(device, elementBytes, rank, from.getSizes(),
                  from.aligned + from.offset * elementBytes,
                  from.getSizes() + rank, to.aligned + to.offset * elementBytes,
                  to.getSizes() + rank);
}

namespace {
/// A descriptor follows it.
struct OwnTensor : ManagedTensor {
  const Device *device;
  cuda::Queue queue;
};
} // namespace

static void deleteTensor(ManagedTensor *managed) {
  auto *own = static_cast<OwnTensor *>(managed);
  own->device->release(own->manager, own->queue);
  free(own);
}

/// A dense tensor like `source`, on the same memory if `adopts` is set and else
/// on a copy. Null on a failure.
static ManagedTensor *wrap(const Device &device, const Parameter &parameter,
                           int64_t rank, Descriptor &source, bool adopts,
                           Message &why) {
  auto fail = [&](cuda::Problem problem) {
    if (!*why.text)
      why.add(problem ? "%s" : "there is no memory for %s",
              problem ? problem : parameter.name);
    return nullptr;
  };
  auto *managed = static_cast<OwnTensor *>(
      malloc(sizeof(OwnTensor) + countSlots(rank) * sizeof(int64_t)));
  if (!managed)
    return fail(nullptr);
  auto &own = *reinterpret_cast<Descriptor *>(managed + 1);
  int64_t elementBytes = countElementBytes(parameter.bits),
          bytes = elementBytes;
  int64_t *shape = own.getSizes();
  for (int64_t dim = 0; dim < rank; ++dim)
    bytes *= shape[dim] = source.getSizes()[dim];
  setDenseStrides(rank, shape, shape + rank);
  char *block = adopts ? source.allocated
                       : static_cast<char *>(device.allocate(bytes + 1));
  own = {block, adopts ? source.aligned + source.offset * elementBytes : block,
         0};
  const cuda::Queue &queue = device.getQueue();
  *managed = {
      {{bytes ? own.aligned : nullptr, device.type, queue.device,
        static_cast<int32_t>(rank), static_cast<uint8_t>(parameter.code),
        static_cast<uint8_t>(parameter.bits), /*lanes=*/1, shape, shape + rank,
        /*byteOffset=*/0},
       block,
       deleteTensor},
      &device,
      queue};
  cuda::Problem problem = nullptr;
  if (!adopts && block)
    problem = copyElements(device, elementBytes, rank, source, own);
  if (adopts || (block && !problem))
    return managed;
  fail(problem);
  deleteTensor(managed);
  return nullptr;
}

/// The buffer in `slots`, for a parameter of `rank`.
static UnrankedDescriptor readBuffer(int64_t rank, int64_t *slots) {
  return rank == kUnranked
             ? *reinterpret_cast<UnrankedDescriptor *>(slots)
             : UnrankedDescriptor{rank, reinterpret_cast<Descriptor *>(slots)};
}

/// Whether the call allocated `block`, which is not a global or an argument.
static bool isFresh(const Function &function, int64_t *slots,
                    const char *block) {
  // Upstream marks a global with this address.
  constexpr uintptr_t kGlobal = 0xdeadbeef;
  for (int64_t i = 0; i < function.numArguments; ++i) {
    int64_t rank = function.parameters[i].rank;
    if (rank != kScalar &&
        readBuffer(rank, slots).descriptor->allocated == block)
      return false;
    slots += countSlots(function.parameters[i]);
  }
  return reinterpret_cast<uintptr_t>(block) != kGlobal;
}

namespace {
struct Result {
  int64_t *slots;
  ManagedTensor *tensor;
  /// The block that this result is the first to hold, and whether `tensor` has
  /// taken it over.
  char *block;
  bool isAdopted;
};
} // namespace

bool deliverResults(const Function &function, int64_t *slots,
                    void *const *outputs, char *message) {
  int64_t *arguments = slots;
  for (int64_t i = 0; i < function.numArguments; ++i)
    slots += countSlots(function.parameters[i]);
  Message why;
  const Device &device = *function.device;
  const Parameter *parameters = function.parameters + function.numArguments;
  auto *results = static_cast<Result *>(
      __builtin_alloca((function.numResults + 1) * sizeof(Result)));
  bool isComplete = true;
  for (int64_t i = 0; i < function.numResults; ++i) {
    Result &result = results[i] = {slots, nullptr, nullptr, false};
    int64_t rank = parameters[i].rank;
    slots += countSlots(parameters[i]);
    if (rank == kScalar)
      continue;
    auto [ownRank, source] = readBuffer(rank, result.slots);
    bool isFirst = isFresh(function, arguments, source->allocated);
    for (int64_t earlier = 0; earlier < i; ++earlier)
      isFirst &= results[earlier].block != source->allocated;
    result.block = isFirst ? source->allocated : nullptr;
    bool adopts = isFirst && isDense(ownRank, source->getSizes(),
                                     source->getSizes() + ownRank);
    result.tensor = wrap(device, parameters[i], ownRank, *source, adopts, why);
    result.isAdopted = adopts && result.tensor;
    isComplete &= result.tensor != nullptr;
    if (rank == kUnranked)
      free(source);
  }

  for (int64_t i = 0; i < function.numResults; ++i) {
    const Result &result = results[i];
    if (!result.isAdopted)
      device.release(result.block, device.getQueue());
    if (!isComplete && result.tensor)
      deleteTensor(result.tensor);
    else if (result.tensor)
      *static_cast<ManagedTensor **>(outputs[i]) = result.tensor;
    else if (isComplete && parameters[i].code == Bool)
      *static_cast<bool *>(outputs[i]) = (*result.slots & 1) != 0;
    else if (isComplete)
      loadScalar(parameters[i], result.slots, outputs[i]);
  }
  if (!isComplete)
    __builtin_memcpy(message, why.text, kMessageBytes);
  return isComplete;
}

} // namespace tir_runtime
