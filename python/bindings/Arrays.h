//===- Arrays.h - Borrowing the memory of Python's arrays -------*- C++ -*-===//

#ifndef TIR_PYTHON_BINDINGS_ARRAYS_H
#define TIR_PYTHON_BINDINGS_ARRAYS_H

#include "OwnedContext.h"

#include "Runtime/Cuda/Cuda.h"
#include "Runtime/ElementTypes.h"
#include "Runtime/Library/DLPack.h"

namespace mlir::tir::python {

/// An element type, as DLPack numbers it.
struct Dtype {
  /// The code of a type that DLPack lacks.
  static constexpr uint8_t kOther = 255;

  static Dtype of(Type element);
  /// As NumPy spells it.
  std::string getName() const;
  int64_t getBytes() const { return tir_runtime::countElementBytes(bits); }
  bool operator==(const Dtype &other) const {
    return code == other.code && bits == other.bits;
  }

  uint8_t code = kOther, bits = 0;
};

/// The base of `tir_mlir.nd.NDArray`, through which a call finds the NumPy
/// array, or the `DeviceArray`, inside with no Python code.
struct ArrayHolder {
  /// Raises if `torchTensor` has lost the memory.
  nb::object getArray() const;

  nb::object array;
  /// The tensor of PyTorch's whose memory that is, or None.
  nb::object torchTensor;
};

/// The memory of an array, which stays valid while this lives. It must be made
/// and destroyed with the GIL.
class BorrowedArray {
public:
  BorrowedArray() = default;
  BorrowedArray(const BorrowedArray &) = delete;
  BorrowedArray &operator=(const BorrowedArray &) = delete;
  ~BorrowedArray();

  /// Takes the buffer protocol or DLPack. False if `object` offers neither. An
  /// array on a GPU makes that this thread's, and is ready for its stream.
  /// Raises for one whose bytes are not its values.
  bool borrow(nb::handle object);
  bool borrowHeld(const ArrayHolder &holder);
  /// Finds just `data`, of a dense array that was allocated for this call.
  void borrowNew(nb::handle object);

  /// Whether each element is at a multiple of its size.
  bool isAligned() const;
  /// Where its memory begins and ends, in bytes from its first element.
  std::pair<int64_t, int64_t> getSpan() const;
  /// Appends its type, its device, its shape and its strides.
  void appendForm(SmallVectorImpl<int64_t> &words) const;

  char *data = nullptr;
  SmallVector<int64_t, 6> shape;
  /// In bytes. It is empty if the array is dense.
  SmallVector<int64_t, 6> strides;
  Dtype dtype;
  bool isOnCpu = true, isDense = true, isReadOnly = false;
  /// The number of the CUDA device that it is on.
  std::optional<int32_t> gpu;
  /// The tensor of PyTorch's that it is, or whose memory it is on.
  nb::object torchTensor;
  bool requiresGrad = false;

private:
  using Tensor = tir_runtime::Tensor;
  using Versioned = tir_runtime::VersionedTensor;
  struct Exchange;

  static const Exchange *findExchange(nb::handle type);
  bool borrowBuffer(nb::handle object);
  bool borrowOwn(nb::handle object);
  void borrowTorch(nb::handle object);
  bool borrowPlain(nb::handle object);
  bool borrowByExchange(nb::handle object, bool mustOwn);
  void borrowByCapsule(nb::handle object);
  void describe(const Tensor &tensor);
  void describe(const Versioned &tensor);

  std::optional<Py_buffer> buffer;
  Versioned *owned = nullptr;
  /// For a `DeviceArray`: where it is used, and its own stream, which must then
  /// wait for that.
  std::optional<std::pair<tir_runtime::cuda::Queue, void *>> loan;
  /// A capsule that frees its tensor when it goes.
  nb::object capsule;
};

/// Gives the elements in a DLPack capsule that is not yet consumed another type
/// `code`. Returns `capsule`.
nb::object retypeCapsule(nb::object capsule, uint8_t code);

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_ARRAYS_H
