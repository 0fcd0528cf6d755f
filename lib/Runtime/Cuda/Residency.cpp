//===- Residency.cpp - Where the buffers of a call are --------------------===//

// All views of a buffer have the same `allocated` pointer, which is its key
// here. A buffer that is made here has a serial number in that place, so a use
// after its end is found even when a newer one has its address.

#include "Residency.h"

#include "../Library/Runtime.h"

namespace tir_runtime::cuda {

/// What the driver's blocks have. A copy keeps its address modulo this, since
/// the kernel was chosen by the alignment of the original.
static constexpr uintptr_t kAlignment = 256;
/// The top of a serial number. No address has it.
static constexpr uintptr_t kSerialMark = uintptr_t(0xfee1) << 48;
/// The key that upstream gives to every global.
static constexpr uintptr_t kGlobalKey = 0xdeadbeef;
static constexpr const char *kNoHostMemory =
    "error: the host has no memory left";

namespace {
struct Span {
  bool isEmpty() const { return begin == end; }
  size_t size() const { return end - begin; }
  bool meets(const Span &other) const {
    return !isEmpty() && !other.isEmpty() && begin < other.end &&
           other.begin < end;
  }

  char *begin, *end;
};
} // namespace

struct Record {
  bool isOnGpu() const { return residence <= Residence::Argument; }

  Residence residence;
  uintptr_t key;
  /// What is to be freed, if anything.
  void *block;
  /// The elements that are registered, or the place of those in `block`.
  Span span;
  Record *next;
};

namespace {
struct Ledger {
  const Memory *memory;
  int64_t depth;
  uintptr_t serial;
  Record *records;
};
} // namespace

static thread_local Ledger ledger;

static uintptr_t getKey(const View &view) {
  return reinterpret_cast<uintptr_t>(view.descriptor->allocated);
}

/// From the first byte that `view` reaches to past the last.
static Span getSpan(const View &view) {
  Descriptor &descriptor = *view.descriptor;
  const int64_t *sizes = descriptor.getSizes(), *strides = sizes + view.rank;
  int64_t first = descriptor.offset, last = first;
  for (int64_t dim = 0; dim < view.rank; ++dim) {
    if (sizes[dim] <= 0)
      return {nullptr, nullptr};
    (strides[dim] < 0 ? first : last) += (sizes[dim] - 1) * strides[dim];
  }
  return {descriptor.aligned + first * view.elementBytes,
          descriptor.aligned + (last + 1) * view.elementBytes};
}

static Record *addRecord(Residence residence, uintptr_t key, Span span = {}) {
  auto *record = static_cast<Record *>(malloc(sizeof(Record)));
  if (record) {
    *record = {residence, key, nullptr, span, ledger.records};
    ledger.records = record;
  }
  return record;
}

/// Removes the records that `matches`, and frees their blocks.
template <typename Test>
static void dropRecords(Test matches) {
  for (Record **link = &ledger.records; *link;) {
    Record *record = *link;
    if (!matches(*record)) {
      link = &record->next;
      continue;
    }
    if (record->isOnGpu())
      ledger.memory->release(record->block);
    else
      free(record->block);
    *link = record->next;
    free(record);
  }
}

static void dropRecord(const Record *record) {
  dropRecords([&](const Record &each) { return &each == record; });
}

/// Makes a record with a block, for `bytes` that are aligned as `like` is.
static Problem addBlock(Residence residence, size_t bytes, const char *like,
                        Record *&record) {
  record = addRecord(residence, kSerialMark | ++ledger.serial);
  if (!record)
    return kNoHostMemory;
  if (!record->isOnGpu())
    record->block = malloc(bytes + kAlignment);
  else if (Problem problem =
               ledger.memory->allocate(bytes + kAlignment, record->block))
    return problem;
  if (!record->block)
    return kNoHostMemory;
  char *begin = static_cast<char *>(record->block) +
                (reinterpret_cast<uintptr_t>(like) -
                 reinterpret_cast<uintptr_t>(record->block)) %
                    kAlignment;
  record->span = {begin, begin + bytes};
  return nullptr;
}

/// Finds the record of the buffer that `view` is of. The host's own have none.
static Problem findOwner(const View &view, Record *&owner) {
  uintptr_t key = getKey(view);
  for (owner = ledger.records; owner; owner = owner->next)
    if (owner->key == key && owner->residence != Residence::Registered)
      return nullptr;
  return key >> 48 == kSerialMark >> 48
             ? "error: this uses a buffer that is freed"
             : nullptr;
}

static bool isRegistered(const Span &span) {
  for (Record *record = ledger.records; record; record = record->next)
    if (record->residence == Residence::Registered &&
        record->span.begin <= span.begin && span.end <= record->span.end)
      return true;
  return span.isEmpty();
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

Problem beginFunction(const Memory &memory, View *arguments, int64_t count) {
  if (ledger.depth++ != 0)
    return nullptr;
  ledger.memory = &memory;
  for (int64_t i = 0; i < count; ++i)
    if (!addRecord(Residence::Argument, getKey(arguments[i])))
      return kNoHostMemory;
  return nullptr;
}

Problem tirEmulatorBegin(View *arguments, int64_t count) {
  static constexpr Memory kHeap = {
      [](size_t bytes, void *&block) -> Problem {
        block = malloc(bytes);
        return block ? nullptr : "error: the emulator has no memory left";
      },
      free,
      [](void *to, const void *from, size_t bytes, Direction) -> Problem {
        __builtin_memcpy(to, from, bytes);
        return nullptr;
      }};
  return beginFunction(kHeap, arguments, count);
}

/// Sets `view.copy` to the record of the block on the GPU that is to be this
/// result, unless it is an argument.
static Problem placeResult(View &view) {
  Record *owner = nullptr;
  if (Problem problem = findOwner(view, owner))
    return problem;
  view.original = view.descriptor->aligned;
  if (owner && owner->isOnGpu()) {
    view.copy = owner->block ? owner : nullptr;
    return nullptr;
  }
  Span span = getSpan(view);
  if (Problem problem =
          addBlock(Residence::Temporary, span.size(), span.begin, view.copy))
    return problem;
  if (span.isEmpty())
    return nullptr;
  view.original = view.copy->span.begin + (view.original - span.begin);
  return ledger.memory->copy(view.copy->span.begin, span.begin, span.size(),
                             Direction::ToDevice);
}

Problem tirGpuEnd(View *results, int64_t count) {
  if (ledger.depth > 1) {
    --ledger.depth;
    return nullptr;
  }
  for (int64_t i = 0; i < count; ++i)
    if (Problem problem = placeResult(results[i]))
      return problem;
  // Nothing can fail from here on, which would free the host's buffers again.
  for (int64_t i = 0; i < count; ++i) {
    Record *owner = nullptr;
    uintptr_t key = getKey(results[i]);
    bool isFirst = key != kGlobalKey && !findOwner(results[i], owner) && !owner;
    for (int64_t earlier = 0; earlier < i; ++earlier)
      isFirst &= getKey(results[earlier]) != key;
    if (isFirst)
      free(results[i].descriptor->allocated);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (Record *record = results[i].copy) {
      results[i].descriptor->allocated = static_cast<char *>(record->block);
      results[i].descriptor->aligned = results[i].original;
    }
  }
  for (int64_t i = 0; i < count; ++i)
    if (Record *record = results[i].copy)
      record->block = nullptr;
  tirGpuAbandon();
  return nullptr;
}

void tirGpuAbandon() {
  dropRecords([](const Record &) { return true; });
  ledger.depth = 0;
}

//===----------------------------------------------------------------------===//
// Upstream's ops
//===----------------------------------------------------------------------===//

Problem tirGpuAllocate(View *buffer, Residence residence) {
  constexpr int64_t kMaxBytes = int64_t(1) << 60;
  Descriptor &descriptor = *buffer->descriptor;
  int64_t *sizes = descriptor.getSizes(), count = 1;
  for (int64_t dim = buffer->rank; dim-- > 0;) {
    sizes[buffer->rank + dim] = count;
    if (sizes[dim] < 0 || __builtin_mul_overflow(count, sizes[dim], &count) ||
        count > kMaxBytes / buffer->elementBytes)
      return "error: cannot allocate a buffer: a size is negative or too large";
  }
  Record *record = nullptr;
  if (Problem problem =
          addBlock(residence, count * buffer->elementBytes, nullptr, record))
    return problem;
  descriptor = {__builtin_bit_cast(char *, record->key), record->span.begin, 0};
  return nullptr;
}

static bool isFromGpuAlloc(const Record *owner) {
  return owner && (owner->residence == Residence::Device ||
                   owner->residence == Residence::Shared);
}

Problem tirGpuDeallocate(View *buffer) {
  Record *owner = nullptr;
  if (Problem problem = findOwner(*buffer, owner))
    return problem;
  if (!isFromGpuAlloc(owner))
    return "error: gpu.dealloc frees a buffer that is not from gpu.alloc";
  dropRecord(owner);
  return nullptr;
}

Problem tirGpuRelease(View *buffer) {
  Record *owner = nullptr;
  if (Problem problem = findOwner(*buffer, owner))
    return problem;
  if (owner && owner->residence != Residence::Temporary)
    return isFromGpuAlloc(owner)
               ? "error: memref.dealloc frees a buffer that is from gpu.alloc"
               : "error: memref.dealloc frees an argument, which is the "
                 "caller's";
  uintptr_t key = getKey(*buffer);
  if (owner)
    buffer->descriptor->allocated = nullptr;
  dropRecords([&](const Record &each) { return each.key == key; });
  return nullptr;
}

Problem tirGpuRegister(View *buffer) {
  Record *owner = nullptr;
  if (Problem problem = findOwner(*buffer, owner))
    return problem;
  if (isFromGpuAlloc(owner))
    return "error: gpu.host_register takes a buffer that is from gpu.alloc";
  return owner || addRecord(Residence::Registered, getKey(*buffer),
                            getSpan(*buffer))
             ? nullptr
             : kNoHostMemory;
}

Problem tirGpuUnregister(View *buffer) {
  Record *owner = nullptr;
  if (Problem problem = findOwner(*buffer, owner))
    return problem;
  bool isFound = owner && !isFromGpuAlloc(owner);
  const char *begin = getSpan(*buffer).begin;
  dropRecords([&](const Record &each) {
    bool isIt =
        each.residence == Residence::Registered && each.span.begin == begin;
    isFound |= isIt;
    return isIt;
  });
  return isFound || !begin ? nullptr
                           : "error: gpu.host_unregister takes a buffer that "
                             "is not registered";
}

Problem tirGpuCopy(View *both) {
  bool isOnGpu[2] = {};
  for (int i = 0; i < 2; ++i) {
    Record *owner = nullptr;
    if (Problem problem = findOwner(both[i], owner))
      return problem;
    isOnGpu[i] = owner && owner->isOnGpu();
  }
  Span to = getSpan(both[0]), from = getSpan(both[1]);
  if (to.isEmpty() || to.begin == from.begin)
    return nullptr;
  if (to.meets(from))
    return "error: the source and the target of gpu.memcpy overlap";
  if (!isOnGpu[0] && !isOnGpu[1]) {
    __builtin_memcpy(to.begin, from.begin, to.size());
    return nullptr;
  }
  return ledger.memory->copy(to.begin, from.begin, to.size(),
                             !isOnGpu[0]  ? Direction::ToHost
                             : isOnGpu[1] ? Direction::WithinDevice
                                          : Direction::ToDevice);
}

Problem tirGpuCheck(View *buffers, int64_t count, Side side) {
  for (int64_t i = 0; i < count; ++i) {
    Record *owner = nullptr;
    if (Problem problem = findOwner(buffers[i], owner))
      return problem;
    if (side == Side::Host && owner && owner->residence == Residence::Device)
      return "error: the host uses a buffer that is on the GPU; copy it with "
             "gpu.memcpy, or allocate it as host_shared";
    if (side == Side::Gpu && !owner && !isRegistered(getSpan(buffers[i])))
      return "error: a kernel uses host memory that is not registered; use "
             "gpu.host_register, or copy it to a buffer from gpu.alloc";
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Staging
//===----------------------------------------------------------------------===//

/// Gives `buffers[0]` a copy, and with it each later one that overlaps them.
static Problem stageGroup(View *buffers, int64_t count, Side side) {
  Span all = getSpan(buffers[0]);
  auto isMember = [&](const View &view) {
    return view.original && !view.copy && getSpan(view).meets(all);
  };
  for (size_t before = 0; before != all.size();) {
    before = all.size();
    for (int64_t i = 1; i < count; ++i) {
      if (!isMember(buffers[i]))
        continue;
      Span span = getSpan(buffers[i]);
      all = {span.begin < all.begin ? span.begin : all.begin,
             span.end > all.end ? span.end : all.end};
    }
  }
  Record *copy = nullptr;
  if (Problem problem =
          addBlock(side == Side::Gpu ? Residence::Temporary : Residence::Shared,
                   all.size(), all.begin, copy))
    return problem;
  for (int64_t i = 0; i < count; ++i) {
    if (isMember(buffers[i])) {
      buffers[i].copy = copy;
      buffers[i].shift = copy->span.begin - all.begin;
    }
  }
  return ledger.memory->copy(copy->span.begin, all.begin, all.size(),
                             side == Side::Gpu ? Direction::ToDevice
                                               : Direction::ToHost);
}

Problem tirGpuStage(View *buffers, int64_t count, Side side) {
  for (int64_t i = 0; i < count; ++i) {
    View &view = buffers[i];
    Record *owner = nullptr;
    if (Problem problem = findOwner(view, owner))
      return problem;
    bool isThere = (owner && owner->isOnGpu()) == (side == Side::Gpu);
    view.original =
        isThere || getSpan(view).isEmpty() ? nullptr : view.descriptor->aligned;
    view.copy = nullptr;
  }
  for (int64_t i = 0; i < count; ++i)
    if (buffers[i].original && !buffers[i].copy)
      if (Problem problem = stageGroup(buffers + i, count - i, side))
        return problem;
  // Last, since two memrefs of unknown rank may share a descriptor.
  for (int64_t i = 0; i < count; ++i)
    if (View &view = buffers[i]; view.copy)
      view.descriptor->aligned = view.original + view.shift;
  return nullptr;
}

static Problem copyBack(const View &view, Side side) {
  Span span = getSpan(view);
  const char *copy = span.begin + view.shift;
  if (side == Side::Host)
    return ledger.memory->copy(span.begin, copy, span.size(),
                               Direction::ToDevice);
  if (getKey(view) != kGlobalKey)
    return ledger.memory->copy(span.begin, copy, span.size(),
                               Direction::ToHost);
  // It may be a constant, which the kernel has then only read.
  void *fetched = malloc(span.size());
  Problem problem = fetched ? ledger.memory->copy(fetched, copy, span.size(),
                                                  Direction::ToHost)
                            : kNoHostMemory;
  if (!problem && __builtin_memcmp(span.begin, fetched, span.size()) != 0)
    __builtin_memcpy(span.begin, fetched, span.size());
  free(fetched);
  return problem;
}

Problem tirGpuUnstage(View *buffers, int64_t count, Side side) {
  for (int64_t i = 0; i < count; ++i) {
    View &view = buffers[i];
    if (!view.copy)
      continue;
    view.descriptor->aligned = view.original;
    if (Problem problem = view.isWritten ? copyBack(view, side) : nullptr)
      return problem;
  }
  for (int64_t i = 0; i < count; ++i)
    if (buffers[i].copy)
      dropRecord(buffers[i].copy);
  return nullptr;
}

} // namespace tir_runtime::cuda
