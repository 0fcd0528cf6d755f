//===- Watch.cpp - Finding the faults that a GPU hides --------------------===//

#include "Launch.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

namespace tir_runtime::emulator {

/// The clock of a copy that has not been waited for.
static constexpr uint32_t kPending = UINT32_MAX;
/// A row of the banks. Each shared array starts one, after a gap.
static constexpr int64_t kRowBytes = 128;

void FreeMemory::operator()(void *block) const { std::free(block); }

static Region getRegion(const Buffer &buffer, void *const *parameters) {
  auto getWord = [&](int64_t position) {
    return *static_cast<int64_t *>(parameters[buffer.position + position]);
  };
  int64_t first = getWord(2), last = first;
  bool isEmpty = false;
  for (int64_t dim = 0; dim < buffer.rank; ++dim) {
    int64_t size = getWord(3 + dim), stride = getWord(3 + buffer.rank + dim);
    isEmpty |= size <= 0;
    (stride < 0 ? first : last) += (size - 1) * stride;
  }
  const char *data = *static_cast<char **>(parameters[buffer.position + 1]);
  return {data + first * buffer.elementBytes,
          data + (isEmpty ? first : last + 1) * buffer.elementBytes,
          /*isShared=*/false, buffer.isReadOnly != 0, buffer.elementBytes};
}

void Launch::findRegions() {
  std::vector<Region> buffers;
  buffers.reserve(kernel.numBuffers);
  for (int64_t i = 0; i < kernel.numBuffers; ++i)
    buffers.push_back(getRegion(kernel.buffers[i], parameters));
  std::sort(buffers.begin(), buffers.end(),
            [](Region &lhs, Region &rhs) { return lhs.begin < rhs.begin; });
  for (Region &next : buffers) {
    if (regions.empty() || next.begin >= regions.back().end) {
      regions.push_back(std::move(next));
      continue;
    }
    Region &both = regions.back();
    both.end = std::max(both.end, next.end);
    both.isReadOnly &= next.isReadOnly;
    both.granule =
        std::gcd(std::gcd(both.granule, next.granule), next.begin - both.begin);
  }

  sharedMemory.resize(image.maxSharedBytes * (kernel.numShared > 0) +
                      (2 * kernel.numShared + 1) * kRowBytes);
  char *next = sharedMemory.data(), *dynamic = nullptr;
  for (int64_t i = 0; i < kernel.numShared; ++i) {
    auto [number, bytes] = kernel.shared[i];
    sharedArrays.resize(std::max<size_t>(sharedArrays.size(), number + 1));
    if (bytes == 0 && dynamic) {
      sharedArrays[number] = dynamic;
      continue;
    }
    next += kRowBytes + -reinterpret_cast<uintptr_t>(next) % kRowBytes;
    sharedArrays[number] = next;
    dynamic = bytes == 0 ? next : dynamic;
    next += bytes == 0 ? sizes[6] : bytes;
    regions.push_back({sharedArrays[number], next, /*isShared=*/true,
                       /*isReadOnly=*/false, /*granule=*/1});
  }
  sharedMemory.resize(next - sharedMemory.data());
}

Region *Launch::findRegion(const char *address, int32_t bytes) {
  for (Region &region : regions)
    if (address >= region.begin && address + bytes <= region.end)
      return &region;
  return nullptr;
}

static std::string getVerb(Use use) {
  return use == Use::Read ? "reads" : use == Use::Write ? "writes" : "updates";
}

static std::string describePlace(int64_t bytes, int64_t offset,
                                 const char *kind, int64_t size) {
  return " " + std::to_string(bytes) + " bytes at offset " +
         std::to_string(offset) + " of " + kind + " of " +
         std::to_string(size) + " bytes";
}

static std::string describeBytes(Use use, const char *address, int64_t bytes,
                                 const Region &region) {
  return getVerb(use) +
         describePlace(bytes, address - region.begin,
                       region.isShared ? "a shared array" : "a buffer",
                       region.end - region.begin);
}

/// Whether `touch` is sure to have ended before what the current thread does.
bool Launch::isOrdered(const Touch &touch) const {
  return touch.block == 0 ||
         (touch.block == block && touch.clock != kPending &&
          (touch.thread == current->number || touch.clock < lastBarrier ||
           (touch.thread / kLanes == current->number / kLanes &&
            touch.clock < current->met[touch.thread % kLanes])));
}

/// Adds `now` to `history`, or returns what it races with.
const Touch *Launch::remember(History &history, const Touch &now,
                              bool changes) {
  auto addReader = [&](const Touch &reader) {
    // No barrier will order one of an earlier block.
    if (!isOrdered(history.read) &&
        (history.otherRead.block == 0 || history.otherRead.block == block))
      history.otherRead = history.read;
    history.read = reader;
  };
  auto races = [&](const Touch &touch) {
    return !isOrdered(touch) &&
           (touch.use != Use::Atomic || now.use != Use::Atomic);
  };
  if (now.use == Use::Write && !changes) {
    // To store what is there harms only one who stores something else.
    addReader(races(history.write) ? std::exchange(history.write, now) : now);
    return nullptr;
  }
  if (races(history.write))
    return &history.write;
  if (now.use == Use::Read) {
    addReader(now);
    return nullptr;
  }
  for (const Touch *reader : {&history.read, &history.otherRead})
    if (races(*reader))
      return reader;
  history = {now, {}, {}};
  return nullptr;
}

void Launch::watch(int32_t site, const char *address, int32_t bytes,
                   int32_t alignment, Use use, const char *value) {
  // A GPU faults on this, so it is an error in every mode.
  bool isAligned = reinterpret_cast<uintptr_t>(address) % alignment == 0;
  if (isAligned && !image.sanitizes && !image.profiles)
    return;
  Region *region = findRegion(address, bytes);
  if (region && image.profiles)
    addRequest(site, address, bytes, region->isShared);
  if ((isAligned && !image.sanitizes) || (!region && isOnStack(address)))
    return;
  if (!region) {
    auto getDistance = [&](const Region &other) {
      return std::max(other.begin - address, address - other.end);
    };
    auto nearest = std::min_element(
        regions.begin(), regions.end(), [&](Region &lhs, Region &rhs) {
          return getDistance(lhs) < getDistance(rhs);
        });
    fail(site,
         (regions.empty() ? getVerb(use) + " memory"
                          : describeBytes(use, address, bytes, *nearest)) +
             ", which is out of bounds");
  }
  auto describeIt = [&] { return describeBytes(use, address, bytes, *region); };
  if (!isAligned)
    fail(site, describeIt() + ", which is not aligned to " +
                   std::to_string(alignment) + " bytes");
  if (region->isReadOnly)
    return;

  int64_t granule = region->granule, offset = address - region->begin;
  if (!region->histories)
    region->histories.reset(static_cast<History *>(std::calloc(
        (region->end - region->begin) / granule + 1, sizeof(History))));
  if (!region->histories)
    fail(site, "uses a buffer that is too large to be watched");
  Touch now = {block, clock, site, static_cast<uint16_t>(current->number), use};
  bool changes = !value || std::memcmp(address, value, bytes) != 0;
  for (int64_t cell = offset / granule; cell * granule < offset + bytes;
       ++cell) {
    History &history = region->histories[cell];
    bool isNew = region->isShared && history.write.block != block;
    if (isNew && use != Use::Write)
      fail(site, describeIt() + ", which no thread has written");
    if (isNew)
      history = {};
    const Touch *other = remember(
        history, now, changes || isNew || history.write.clock == kPending);
    if (other)
      fail(site, describeIt() + ", in a race", other->site,
           describe(other->thread, other->block) + " " + getVerb(other->use) +
               " them here, " +
               (other->clock == kPending
                    ? "by a copy that it has not waited for"
                    : "with no barrier between"));
  }
}

void Launch::retime(const char *address, int32_t bytes, bool hasEnded) {
  Region *region = image.sanitizes ? findRegion(address, bytes) : nullptr;
  for (int32_t byte = 0; region && region->histories && byte < bytes; ++byte)
    region->histories[(address - region->begin + byte) / region->granule]
        .write.clock = hasEnded ? clock : kPending;
}

void tirEmulatorRead(int32_t site, const char *address, int32_t bytes,
                     int32_t alignment) {
  launch->watch(site, address, bytes, alignment, Use::Read);
}

void tirEmulatorUpdate(int32_t site, const char *address, int32_t bytes,
                       int32_t alignment) {
  launch->watch(site, address, bytes, alignment, Use::Atomic);
}

void tirEmulatorWrite(int32_t site, char *address, int32_t bytes,
                      int32_t alignment, const char *value) {
  launch->watch(site, address, bytes, alignment, Use::Write, value);
  std::memcpy(address, value, bytes);
}

void tirEmulatorCheckLocal(int32_t site, const char *address, int64_t bytes,
                           const char *array, int64_t arrayBytes) {
  if (launch->image.sanitizes &&
      (address < array || address + bytes > array + arrayBytes))
    launch->fail(site, "uses" +
                           describePlace(bytes, address - array,
                                         "a local array", arrayBytes) +
                           ", which is out of bounds");
}

} // namespace tir_runtime::emulator
