//===- Memory.cpp - Keeping large blocks between calls --------------------===//

// malloc gives large blocks back to the system, and each call would then fault
// their pages in again. Temporaries have their workspace. This is for results.

#include "Runtime.h"
#include "Workspace.h"

namespace tir_runtime {

extern "C" {
WorkspacePool tirWorkspacePool;
}

static constexpr size_t kLeastKept = size_t(16) << 10, kMostKept = size_t(128)
                                                                   << 20;
/// A block serves a request that is this many times smaller, at most.
static constexpr size_t kMostWaste = 4;

namespace {
struct Block {
  void *start;
  size_t size;
};
} // namespace

static Block kept[32];
static bool isLocked;

/// No thread waits: one that finds the blocks in use goes to malloc.
static bool tryLock() {
  return !__atomic_test_and_set(&isLocked, __ATOMIC_ACQUIRE);
}
static void unlock() { __atomic_clear(&isLocked, __ATOMIC_RELEASE); }

static void freeBelow(size_t size) {
  if (!tryLock())
    return;
  for (Block &block : kept) {
    if (block.start && block.size < size) {
      free(block.start);
      block = {};
    }
  }
  unlock();
}

[[gnu::destructor]] void freeKeptMemory() {
  freeBelow(SIZE_MAX);
  tirWorkspacePool.clear();
}

static void *takeKept(size_t size) {
  if (!tryLock())
    return nullptr;
  Block none = {nullptr, SIZE_MAX}, *best = &none;
  for (Block &block : kept)
    if (block.size >= size && block.size / kMostWaste <= size &&
        block.size < best->size)
      best = &block;
  void *start = best->start;
  *best = {};
  unlock();
  return start;
}

void *allocate(size_t size) {
  if (size < kLeastKept)
    return malloc(size);
  if (void *start = takeKept(size))
    return start;
  // Or sizes that grow from call to call would leave a trail of blocks.
  freeBelow(size);
  if (void *start = malloc(size))
    return start;
  freeKeptMemory();
  return malloc(size);
}

void release(void *block) {
  size_t size = block ? malloc_usable_size(block) : 0;
  if (size >= kLeastKept && tryLock()) {
    size_t total = size;
    for (const Block &other : kept)
      total += other.size;
    for (Block &place : kept) {
      if (block && !place.start && total <= kMostKept) {
        place = {block, size};
        block = nullptr;
      }
    }
    unlock();
  }
  free(block);
}

} // namespace tir_runtime
