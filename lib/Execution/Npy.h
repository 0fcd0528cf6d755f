//===- Npy.h - NumPy's .npy files -------------------------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_NPY_H
#define TIR_LIB_EXECUTION_NPY_H

#include "Array.h"

namespace mlir::tir {

/// Reads an array of `element` whose shape fits `shape`, in which sizes may be
/// dynamic; or of any shape, if none is given. Takes versions 1 to 3 of the
/// format, in C or Fortran order and in either byte order. An error names the
/// file, what it holds and what `purpose` (such as "argument A") needs.
llvm::Expected<Array> readNpy(StringRef path, Type element,
                              std::optional<ArrayRef<int64_t>> shape,
                              StringRef purpose);

/// `index` is written as int64, and `bf16` as the two-byte void type, as
/// ml_dtypes does.
void writeNpy(raw_ostream &stream, const Array &array);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_NPY_H
