//===- Buffers.cpp - Memory on the GPU ------------------------------------===//

#include "Driver.h"
#include "Residency.h"

namespace tir_runtime::cuda {

Problem allocate(size_t bytes, void *&block) {
  Session session("", getQueue());
  block = nullptr;
  if (session.problem)
    return session.finish();
  // The driver refuses 0 bytes, or gives null for them.
  size_t room = bytes ? bytes : 1;
  Handle pool = session.device->pool;
  auto ask = [&] {
    return pool ? driver.cuMemAllocFromPoolAsync.address(&block, room, pool,
                                                         session.stream)
                : driver.cuMemAlloc.address(&block, room);
  };
  Result result = ask();
  if (result == kOutOfMemory && pool &&
      session.call(driver.cuStreamSynchronize, session.stream) &&
      session.call(driver.cuMemPoolTrimTo, pool, 0))
    result = ask();
  if (result == kOutOfMemory && !session.problem)
    session.fail().add("the GPU has no memory left for %lu bytes", bytes);
  session.check(pool ? driver.cuMemAllocFromPoolAsync.name
                     : driver.cuMemAlloc.name,
                result);
  if (result != 0)
    block = nullptr;
  return session.finish();
}

Problem release(void *block, const Queue &queue) {
  if (!block)
    return nullptr;
  Session session("", queue);
  if (session.device && session.device->pool)
    session.call(driver.cuMemFreeAsync, block, session.stream);
  else if (session.call(driver.cuStreamSynchronize, session.stream))
    session.call(driver.cuMemFree, block);
  return session.finish();
}

Problem tirCudaCopy(const char *where, void *to, const void *from, size_t bytes,
                    Direction direction) {
  if (bytes == 0)
    return nullptr;
  Session session(where, getQueue());
  session.call(direction == Direction::ToDevice ? driver.cuMemcpyHtoDAsync
               : direction == Direction::ToHost ? driver.cuMemcpyDtoHAsync
                                                : driver.cuMemcpyDtoDAsync,
               to, from, bytes, session.stream);
  // The host's memory may be pinned, and then even an upload has not begun.
  if (direction != Direction::WithinDevice)
    session.call(driver.cuStreamSynchronize, session.stream);
  return session.finish();
}

Problem tirCudaBegin(View *arguments, int64_t count) {
  static constexpr Memory kMemory = {
      allocate, [](void *block) { release(block, getQueue()); },
      [](void *to, const void *from, size_t bytes, Direction direction) {
        return tirCudaCopy("", to, from, bytes, direction);
      }};
  return beginFunction(kMemory, arguments, count);
}

namespace {
struct Allocation {
  void *block;
  Allocation *next;
};

/// A call through `enter`.
struct Call {
  /// Keeps the first problem that compiled code had no way to report.
  void note(Problem problem) {
    if (problem && !*unreported.text)
      unreported.add("%s", problem);
  }

  Allocation *live = nullptr;
  Message unreported;
};
} // namespace

static thread_local Call *call;

void *tirCudaAllocate(size_t bytes) {
  void *block = nullptr;
  Problem problem = allocate(bytes, block);
  if (!call) {
    if (problem)
      dprintf(2, "%s\n", problem);
    return block;
  }
  call->note(problem);
  auto *node = static_cast<Allocation *>(malloc(sizeof(Allocation)));
  if (!node) {
    release(block, getQueue());
    return nullptr;
  }
  *node = {block, call->live};
  call->live = node;
  return block;
}

void tirCudaFree(void *block) {
  Problem problem = release(block, getQueue());
  if (!call)
    return;
  call->note(problem);
  for (Allocation **link = &call->live; *link; link = &(*link)->next) {
    if (Allocation *node = *link; node->block == block) {
      *link = node->next;
      return free(node);
    }
  }
}

int32_t enter(int32_t (*entry)(int64_t *, char *), int64_t *slots,
              char *message) {
  Call own;
  call = &own;
  int32_t status = entry(slots, message);
  call = nullptr;
  if (*own.unreported.text) {
    // A failed allocation has a check of its own, which knows only the place.
    Message both;
    if (const char *end = status ? strstr(message, "error: ") : nullptr)
      both.add("%.*s", static_cast<int>(end - message), message);
    snprintf(message, kMessageBytes, "%s%s", both.text, own.unreported.text);
    status = 1;
  }
  while (Allocation *node = own.live) {
    if (status != 0)
      release(node->block, getQueue());
    own.live = node->next;
    free(node);
  }
  return status;
}

} // namespace tir_runtime::cuda
