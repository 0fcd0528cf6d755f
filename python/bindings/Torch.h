//===- Torch.h - What DLPack does not say of PyTorch's tensors --*- C++ -*-===//
//
// Nothing links PyTorch. It is asked only once the program has imported it.
//
//===----------------------------------------------------------------------===//

#ifndef TIR_PYTHON_BINDINGS_TORCH_H
#define TIR_PYTHON_BINDINGS_TORCH_H

#include "OwnedContext.h"

namespace mlir::tir::python::torch {

bool isTensor(nb::handle object);

bool requiresGrad(nb::handle tensor);

/// Whether autograd records what this thread computes.
bool isGradEnabled();

/// Raises `BufferError` unless the bytes of `tensor` are its values, and its
/// storage holds the `count` elements of `elementBytes` that it reaches over.
void checkElements(nb::handle tensor, int64_t count, int64_t elementBytes);

/// Makes a `backward` that needs the old elements of `tensor` raise.
void noteWrite(nb::handle tensor);

/// Makes a `backward` through `result` raise. It is computed from `sources`,
/// which require grad.
void noteResult(nb::handle result, nb::handle sources);

} // namespace mlir::tir::python::torch

#endif // TIR_PYTHON_BINDINGS_TORCH_H
