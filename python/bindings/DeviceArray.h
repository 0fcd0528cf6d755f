//===- DeviceArray.h - Arrays on the GPU ----------------------------------===//

#ifndef TIR_PYTHON_BINDINGS_DEVICEARRAY_H
#define TIR_PYTHON_BINDINGS_DEVICEARRAY_H

#include "Arrays.h"

#include "Runtime/Cuda/Cuda.h"
#include "tir/Execution/Array.h"

namespace mlir::tir::python {

/// Sends this thread's GPU work to `device`, on the stream that Python has
/// chosen for it. Returns that stream.
void *useDevice(int32_t device);

/// Raises `tir_mlir.error.CheckError`.
[[noreturn]] void raiseFailure(llvm::Error error);

/// A dense array. Each use by another stream waits for the uses before it.
class DeviceArray {
public:
  /// On the device and the stream of this thread.
  DeviceArray(std::shared_ptr<void> owner, char *data, ArrayRef<int64_t> shape,
              Dtype dtype);
  DeviceArray(const DeviceArray &) = delete;
  DeviceArray &operator=(const DeviceArray &) = delete;
  ~DeviceArray();

  static nb::object of(const Array &array);
  void moveTo(void *stream);

  std::shared_ptr<void> owner;
  char *data;
  std::vector<int64_t> shape;
  Dtype dtype;
  bool isReadOnly = false;
  /// Of the last use.
  tir_runtime::cuda::Queue queue;

private:
  /// Where the owner frees it.
  void *firstStream;
};

} // namespace mlir::tir::python

#endif // TIR_PYTHON_BINDINGS_DEVICEARRAY_H
