//===- Emulator.h - Running GPU kernels on the host -----------------------===//

#ifndef TIR_LIB_RUNTIME_EMULATOR_EMULATOR_H
#define TIR_LIB_RUNTIME_EMULATOR_EMULATOR_H

#include "Tables.h"

#include <map>
#include <string>

namespace tir_runtime::emulator {

inline constexpr int64_t kSectorBytes = 32;

/// What the warps of a kernel asked of memory.
struct Traffic {
  int64_t launches = 0;
  /// Of global memory: the bytes that requests were for, and the sectors that
  /// hold them.
  int64_t usedBytes = 0, movedSectors = 0;
  /// Requests to shared memory, and the further passes that they took because
  /// lanes wanted different words of one bank.
  int64_t sharedRequests = 0, bankConflicts = 0;
};

/// While this is set, the launches of this thread add to it, by kernel; if they
/// were compiled to be profiled.
void setProfile(std::map<std::string, Traffic> *profile);

// What compiled code calls. All but the first run in a thread of a kernel.
// A `site` is a position in `Image::sites`.
extern "C" {
/// As `tirCudaLaunch`.
const char *tirEmulatorLaunch(const char *where, const Image *image,
                              int64_t kernel, const int64_t *sizes,
                              void *const *parameters);
int32_t tirEmulatorGetIndex(Register which);
void *tirEmulatorFindShared(int64_t number);
void tirEmulatorSyncBlock(int32_t site);
void tirEmulatorExit(int32_t isFailure);
/// CUDA's `vprintf`: `values` lie one after the other, each aligned to its
/// size.
int32_t tirEmulatorPrint(const char *format, const char *values);

void tirEmulatorSyncWarp(int32_t site, uint32_t mask);
/// The value, and in bit 32 whether its lane was in range.
uint64_t tirEmulatorShuffle(int32_t site, uint32_t mask, uint32_t value,
                            int32_t offset, int32_t clamp, Shuffle mode);
void tirEmulatorLoadMatrices(int32_t site, const char *row, int32_t count,
                             int32_t transposes, uint32_t *registers);
/// `values` are this lane's elements of A, of B and of the sum, which changes.
void tirEmulatorMultiply(int32_t site, float *values, int32_t terms,
                         int32_t perRegister);

void tirEmulatorStartCopy(int32_t toSite, char *to, int32_t fromSite,
                          const char *from, int32_t bytes, int32_t fromBytes);
void tirEmulatorCommitCopies();
void tirEmulatorAwaitCopies(int32_t groupsLeft);

void tirEmulatorRead(int32_t site, const char *address, int32_t bytes,
                     int32_t alignment);
void tirEmulatorUpdate(int32_t site, const char *address, int32_t bytes,
                       int32_t alignment);
/// Also does the store.
void tirEmulatorWrite(int32_t site, char *address, int32_t bytes,
                      int32_t alignment, const char *value);
void tirEmulatorCheckLocal(int32_t site, const char *address, int64_t bytes,
                           const char *array, int64_t arrayBytes);
}

} // namespace tir_runtime::emulator

#endif // TIR_LIB_RUNTIME_EMULATOR_EMULATOR_H
