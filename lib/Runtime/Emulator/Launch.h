//===- Launch.h - The state of a kernel that is running -------------------===//

#ifndef TIR_LIB_RUNTIME_EMULATOR_LAUNCH_H
#define TIR_LIB_RUNTIME_EMULATOR_LAUNCH_H

#include "Emulator.h"
#include "Fiber.h"

#include <array>
#include <memory>
#include <vector>

namespace tir_runtime::emulator {

inline constexpr int32_t kLanes = 32;

/// A `cp.async` that has not been waited for.
struct Copy {
  char *to;
  const char *from;
  int32_t bytes, fromBytes;
  int64_t group;
};

struct Thread {
  enum State : uint8_t { Ready, InWarpOp, AtBarrier, Ended };

  int32_t getLane() const { return number % kLanes; }

  Fiber fiber;
  int32_t number = 0;
  State state = Ended;
  bool hasStarted = false;
  /// Where it waits, and in a warp's op, for which lanes and with what.
  int32_t site = 0;
  uint32_t mask = 0;
  void *operands = nullptr;
  /// For each lane of its warp: the clock when they last met at a barrier.
  std::array<uint32_t, kLanes> met = {};
  std::vector<Copy> copies;
  int64_t committedGroups = 0;
};

enum class Use : uint8_t { Read, Write, Atomic };

/// Who touched some memory, and when. `block` counts from 1.
struct Touch {
  uint32_t block, clock;
  int32_t site;
  uint16_t thread;
  Use use;
};

/// Two readers are enough to find one that is not the next writer.
struct History {
  Touch write, read, otherRead;
};

struct FreeMemory {
  void operator()(void *block) const;
};

/// A buffer, several that overlap, or an array in shared memory.
struct Region {
  const char *begin, *end;
  bool isShared, isReadOnly;
  /// The bytes that share a `History`.
  int64_t granule;
  std::unique_ptr<History[], FreeMemory> histories = nullptr;
};

/// What the lanes of a warp ask for with one run of one instruction.
struct Request {
  bool isShared = false;
  int32_t bytes = 0;
  std::array<uintptr_t, kLanes> addresses = {};
};

/// The requests at one site, and how many of them each lane has joined.
struct Requests {
  std::vector<Request> all;
  std::array<size_t, kLanes> counts = {};
};

/// Blocks run one after the other, and so do the threads of a block, each until
/// it must wait for others.
class Launch {
public:
  Launch(const Image &image, const Kernel &kernel, const int64_t *sizes,
         void *const *parameters);

  /// Returns null, or a whole diagnostic.
  const char *run(const char *where);

  /// Lets other threads run until this one is ready again.
  void wait(Thread::State state, int32_t site);
  /// Ends the launch from one of its threads. The text follows its name.
  [[noreturn]] void fail(int32_t site, const std::string &text,
                         int32_t noteSite = -1, const std::string &note = "");
  /// "thread (1, 0, 0) of block (2, 0, 0)".
  std::string describe(int32_t thread, uint32_t ofBlock) const;
  std::array<int64_t, 3> locate(int64_t number, Register dims) const;

  // Watch.cpp

  void findRegions();
  /// Checks and counts an access. `value` is what a write stores.
  void watch(int32_t site, const char *address, int32_t bytes,
             int32_t alignment, Use use, const char *value = nullptr);
  /// Says when a write of this thread ends: now, or not until further notice.
  void retime(const char *address, int32_t bytes, bool hasEnded);

  // Traffic.cpp

  void addRequest(int32_t site, const char *address, int32_t bytes,
                  bool isShared);
  /// Counts the requests of a warp that has stopped.
  void countRequests();

  const Image &image;
  const Kernel &kernel;
  const int64_t *sizes;
  void *const *parameters;

  std::vector<Thread> threads;
  Thread *current = nullptr;
  /// From 1.
  uint32_t block = 0;
  /// Each barrier, of the block or of a warp, advances the clock.
  uint32_t clock = 0, lastBarrier = 0;
  /// Whether a check of the program has failed. That ends the launch, and the
  /// host's code reports it.
  bool hasFailedCheck = false;

  std::vector<char> sharedMemory;
  /// By the number of each array.
  std::vector<char *> sharedArrays;
  std::vector<Region> regions;
  std::vector<Requests> requests;
  Traffic traffic;

private:
  static void runThread();
  void runBlock();
  void passBarrier();
  void report(const char *where, const std::string &text, int32_t noteSite = -1,
              const std::string &note = "");
  Region *findRegion(const char *address, int32_t bytes);
  bool isOnStack(const char *address) const;
  bool isOrdered(const Touch &touch) const;
  const Touch *remember(History &history, const Touch &now, bool changes);

  Fiber scheduler;
  char *stacks = nullptr;
  const char *problem = nullptr;
};

/// The one that this thread of the host is running.
inline thread_local Launch *launch = nullptr;

} // namespace tir_runtime::emulator

#endif // TIR_LIB_RUNTIME_EMULATOR_LAUNCH_H
