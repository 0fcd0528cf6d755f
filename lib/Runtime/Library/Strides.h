//===- Strides.h - Strided arguments ----------------------------*- C++ -*-===//

#ifndef TIR_LIB_RUNTIME_LIBRARY_STRIDES_H
#define TIR_LIB_RUNTIME_LIBRARY_STRIDES_H

// The JIT uses this too, so it must not include System.h. All strides are in
// elements, and null stands for those of a dense, row-major array.

#include "Tables.h"

namespace tir_runtime {

bool isDense(int64_t rank, const int64_t *shape, const int64_t *strides);
void setDenseStrides(int64_t rank, const int64_t *shape, int64_t *strides);

/// Whether an array with `strides` can be passed for `parameter`, whose shape
/// it has. A stride that leads to no other element may be any.
bool fitsStrides(const Parameter &parameter, int64_t rank, const int64_t *shape,
                 const int64_t *strides);

/// Fills the `3 + 2 * rank` slots for such an array, whose first element is at
/// `data`. A static offset counts from an address before that.
void describeBuffer(const Parameter &parameter, char *data, int64_t rank,
                    const int64_t *shape, const int64_t *strides,
                    int64_t *slots);

} // namespace tir_runtime

#endif // TIR_LIB_RUNTIME_LIBRARY_STRIDES_H
