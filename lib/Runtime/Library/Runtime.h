//===- Runtime.h - What the parts of the runtime share ----------*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_LIBRARY_RUNTIME_H
#define TIR_LIB_RUNTIME_LIBRARY_RUNTIME_H

#include "DLPack.h"
#include "Tables.h"

#include <stddef.h>

// NOLINTBEGIN(readability-identifier-naming): the C library's names.
extern "C" {
void *malloc(size_t size);
void free(void *block);
size_t malloc_usable_size(void *block);
int snprintf(char *text, size_t room, const char *format, ...);
unsigned long getauxval(unsigned long key);
}
// NOLINTEND(readability-identifier-naming)

namespace tir_runtime {

/// The descriptor of a memref. Its sizes and then its strides follow it.
struct Descriptor {
  char *allocated, *aligned;
  int64_t offset;

  int64_t *getSizes() { return reinterpret_cast<int64_t *>(this + 1); }
};

struct UnrankedDescriptor {
  int64_t rank;
  Descriptor *descriptor;
};

inline constexpr int64_t kMaxRank = 64;
inline constexpr size_t kMessageBytes = 1024;

inline int64_t countSlots(int64_t rank) {
  return rank == kScalar ? 1 : rank == kUnranked ? 2 : 3 + 2 * rank;
}

/// A message that grows, and is cut at `kMessageBytes`.
class Message {
public:
  Message() { text[0] = 0; }

  template <typename... Values>
  Message &add(const char *format, Values... values) {
    size_t used = __builtin_strlen(text);
    // The spare argument keeps a format with no values from a warning.
    snprintf(text + used, sizeof(text) - used, format, values..., 0);
    return *this;
  }

  char text[kMessageBytes];
};

/// Returns false, and says why, unless `tensor` fits `parameter`.
bool checkTensor(const Parameter &parameter, const Tensor *tensor,
                 Message &why);

/// Whether the strides, if there are any, are those of a row-major array.
bool isDense(int64_t rank, const int64_t *shape, const int64_t *strides);
void setDenseStrides(int64_t rank, const int64_t *shape, int64_t *strides);

/// Hands the results in `slots` over to `outputs`, or on a failure frees them.
bool deliverResults(const Function &function, void *const *arguments,
                    void *const *outputs, int64_t *slots, Message &why);

void copyElements(int64_t elementBytes, int64_t rank, Descriptor &from,
                  Descriptor &to);

/// Returns false, and says why, unless the CPU has all of `features`.
bool checkCpu(const Feature *features, Message &why);

// The compiler calls these by name.

/// `values` point to the arguments, and to the places for the results.
int32_t call(const Function &function, void *const *values) asm("tir.call");
const char *getLastError() asm("tir.last_error");
/// They take the place of `malloc` and `free`, and may be mixed with those.
void *allocate(size_t size) asm("tir.malloc");
void release(void *block) asm("tir.release");

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_LIBRARY_RUNTIME_H
