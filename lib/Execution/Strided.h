//===- Strided.h - Dense arrays for strided arguments -----------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_STRIDED_H
#define TIR_LIB_EXECUTION_STRIDED_H

#include "Array.h"

namespace mlir::tir {

/// The elements of a dense array, laid out with other strides on the same
/// device.
class StridedCopy {
public:
  /// A stride of `wanted` that is dynamic gets a value that keeps the elements
  /// apart.
  static llvm::Expected<StridedCopy> of(const Array &dense,
                                        ArrayRef<int64_t> wanted);

  ArrayView getView() const;
  /// Puts the elements, as they are now, back into the dense array.
  llvm::Error copyBack() const;

private:
  StridedCopy(const Array &dense, Array room)
      : dense(&dense), room(std::move(room)) {}

  llvm::Error copy(bool isBack) const;

  const Array *dense;
  Array room;
  SmallVector<int64_t> strides;
  /// Of the first element in `room`.
  int64_t offset = 0;
};

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_STRIDED_H
