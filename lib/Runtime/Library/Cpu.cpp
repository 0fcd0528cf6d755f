//===- Cpu.cpp - Whether this CPU can run the code ------------------------===//

#include "Runtime.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tir_runtime {

#ifdef __x86_64__
static uint32_t getSavedState() {
  unsigned words[4];
  if (!__get_cpuid(1, words, words + 1, words + 2, words + 3) ||
      !(words[2] & bit_OSXSAVE))
    return 0;
  uint32_t low = 0;
  asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

static bool has(const Feature &feature) {
  unsigned words[4];
  if (!__get_cpuid_count(feature.leaf, feature.subleaf, words, words + 1,
                         words + 2, words + 3) ||
      (getSavedState() & feature.state) != feature.state)
    return false;
  // This leaf holds no bits but a number: the version of AVX10.
  constexpr int64_t kAvx10 = 0x24;
  return feature.leaf == kAvx10 ? (words[feature.word] & 0xff) >= feature.bit
                                : (words[feature.word] >> feature.bit & 1) != 0;
}
#else
static bool has(const Feature &feature) {
  return (getauxval(feature.leaf) >> feature.bit & 1) != 0;
}
#endif

bool checkCpu(const Feature *features, Message &why) {
  // In a virtual machine, each question takes microseconds.
  static int isKnownToFit;
  if (__atomic_load_n(&isKnownToFit, __ATOMIC_RELAXED))
    return true;
  bool fits = true;
  for (const Feature *feature = features; feature->name; ++feature) {
    if (has(*feature))
      continue;
    why.add(fits ? "the code needs instructions that this CPU lacks: %s"
                 : ", %s",
            feature->name);
    fits = false;
  }
  __atomic_store_n(&isKnownToFit, fits, __ATOMIC_RELAXED);
  return fits;
}

} // namespace tir_runtime
