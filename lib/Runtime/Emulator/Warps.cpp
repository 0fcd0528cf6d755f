//===- Warps.cpp - What the lanes of a warp do together -------------------===//

// The layouts are those of the PTX ISA, under "Warp Level Matrix
// Multiply-Accumulate Instructions".

#include "Launch.h"

#include <algorithm>
#include <cstring>

namespace tir_runtime::emulator {

static constexpr uint32_t kAllLanes = ~0U;

/// The operands of each lane; null for one that takes no part.
template <typename Operands>
using Lanes = std::array<Operands *, kLanes>;

/// Waits for the lanes in `mask`. The last to come calls `work` for them all.
template <typename Operands, typename Work>
static void meet(int32_t site, uint32_t mask, Operands *operands, Work work) {
  Thread &self = *launch->current;
  if (!(mask >> self.getLane() & 1))
    launch->fail(site, "is not in the mask of its own instruction");
  self.mask = mask;
  self.operands = operands;
  Thread *warp = &self - self.getLane();
  auto count = static_cast<int32_t>(std::min<ptrdiff_t>(
      kLanes, launch->threads.data() + launch->threads.size() - warp));
  Lanes<Operands> lanes = {};
  // The last lane is the likeliest not to have come.
  for (int32_t lane = count; lane-- > 0;) {
    Thread &other = warp[lane];
    if (!(mask >> lane & 1) || other.state == Thread::Ended)
      continue;
    if (&other != &self && (other.state != Thread::InWarpOp ||
                            other.site != site || other.mask != mask))
      return launch->wait(Thread::InWarpOp, site);
    lanes[lane] = static_cast<Operands *>(other.operands);
  }
  work(lanes);
  for (int32_t lane = 0; lane < count; ++lane)
    if (lanes[lane])
      warp[lane].state = Thread::Ready;
}

/// The same for an instruction that needs all 32 lanes.
template <typename Operands, typename Work>
static void meetAll(int32_t site, Operands *operands, Work work) {
  meet(site, kAllLanes, operands, [&](const Lanes<Operands> &lanes) {
    if (std::count(lanes.begin(), lanes.end(), nullptr) != 0)
      launch->fail(site,
                   "runs a matrix instruction in a warp that is not whole");
    work(lanes);
  });
}

void tirEmulatorSyncWarp(int32_t site, uint32_t mask) {
  meet(site, mask, launch->current, [](const Lanes<Thread> &lanes) {
    ++launch->clock;
    for (Thread *thread : lanes)
      for (int32_t lane = 0; thread && lane < kLanes; ++lane)
        if (lanes[lane])
          thread->met[lane] = launch->clock;
  });
}

uint64_t tirEmulatorShuffle(int32_t site, uint32_t mask, uint32_t value,
                            int32_t offset, int32_t clamp, Shuffle mode) {
  int32_t lane = launch->current->getLane(), step = offset & 31;
  int32_t segment = clamp >> 8 & 31, first = lane & segment;
  int32_t bound = first | (clamp & 31 & ~segment);
  int32_t source = mode == Up          ? lane - step
                   : mode == Down      ? lane + step
                   : mode == Butterfly ? lane ^ step
                                       : first | (step & ~segment);
  bool isInRange = mode == Up ? source >= bound : source <= bound;
  struct Operands {
    uint32_t value;
    int32_t source;
    uint32_t result;
  } operands = {value, isInRange ? source : lane, kAllLanes};
  meet(site, mask, &operands, [](const Lanes<Operands> &lanes) {
    // What comes from a lane that takes no part is undefined: NaN.
    for (Operands *own : lanes)
      if (own && lanes[own->source])
        own->result = lanes[own->source]->value;
  });
  return operands.result | uint64_t(isInRange) << 32;
}

void tirEmulatorLoadMatrices(int32_t site, const char *row, int32_t count,
                             int32_t transposes, uint32_t *registers) {
  constexpr int32_t kSide = 8, kRowBytes = 16;
  if (launch->current->getLane() < count * kSide)
    launch->watch(site, row, kRowBytes, kRowBytes, Use::Read);
  struct Operands {
    const char *row;
    uint32_t *registers;
  } operands = {row, registers};
  meetAll(site, &operands, [&](const Lanes<Operands> &lanes) {
    for (int32_t lane = 0; lane < kLanes; ++lane) {
      auto *halves = reinterpret_cast<char *>(lanes[lane]->registers);
      for (ptrdiff_t half = 0; half < ptrdiff_t(2) * count; ++half) {
        ptrdiff_t line = lane / 4,
                  column = ptrdiff_t(2) * (lane % 4) + half % 2;
        if (transposes)
          std::swap(line, column);
        std::memcpy(halves + 2 * half,
                    lanes[half / 2 * kSide + line]->row + 2 * column, 2);
      }
    }
  });
}

void tirEmulatorMultiply(int32_t site, float *values, int32_t terms,
                         int32_t perRegister) {
  meetAll(site, values, [&](const Lanes<float> &lanes) {
    constexpr int32_t kMaxTerms = 16;
    float lhs[16][kMaxTerms], rhs[8][kMaxTerms];
    int32_t inA = terms / 2, inB = terms / 4, span = 4 * perRegister;
    for (int32_t lane = 0; lane < kLanes; ++lane) {
      int32_t group = lane / 4, first = lane % 4 * perRegister;
      for (int32_t i = 0; i < inA; ++i) {
        int32_t word = i / perRegister, term = first + i % perRegister;
        lhs[group + word % 2 * 8][term + word / 2 * span] = lanes[lane][i];
        if (i < inB)
          rhs[group][term + word * span] = lanes[lane][inA + i];
      }
    }
    for (int32_t lane = 0; lane < kLanes; ++lane)
      for (int32_t i = 0; i < 4; ++i)
        for (int32_t term = 0; term < terms; ++term)
          lanes[lane][inA + inB + i] +=
              lhs[lane / 4 + i / 2 * 8][term] * rhs[lane % 4 * 2 + i % 2][term];
  });
}

} // namespace tir_runtime::emulator
