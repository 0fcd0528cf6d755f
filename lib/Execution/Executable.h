//===- Executable.h - A function that can be called -------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_EXECUTABLE_H
#define TIR_LIB_EXECUTION_EXECUTABLE_H

#include "Array.h"
#include "Device.h"
#include "Host.h"
#include "LoadedLibrary.h"
#include "LoadedObject.h"

#include <vector>

namespace mlir::tir {

struct KernelTime {
  std::string name, shapes, hash;
  size_t calls = 0;
  double seconds = 0;
  /// The slowest call: its time, and its dynamic sizes and integers.
  double slowest = 0;
  std::vector<int64_t> sizes = {};
};

/// Appends the slots that an `EntryPoint` takes for a dense, ranked buffer.
void appendSlots(const ArrayView &array, SmallVectorImpl<int64_t> &slots);

/// A function in this process, be it just compiled, from the cache or from a
/// library. Any thread may call it, and its code stays loaded while it lives.
class Executable {
public:
  /// Compiles `functions`, which are of one prepared module. There must be at
  /// least one. Reports errors to the context.
  static FailureOr<std::vector<Executable>>
  compile(ArrayRef<func::FuncOp> functions, const CompileOptions &options);

  /// The function of `object` that is called `name`. Without its `signature` it
  /// may have no results, and can only be entered.
  static llvm::Expected<Executable> find(std::shared_ptr<LoadedObject> object,
                                         StringRef name,
                                         Signature signature = {});

  /// The functions of the shared library at `path`.
  static llvm::Expected<std::vector<Executable>>
  loadLibrary(StringRef path, MLIRContext *context);

  const Signature &getSignature() const { return signature; }

  /// Whether argument `position` can have the strides of `array`.
  bool fitsStrides(size_t position, const ArrayView &array) const;

  /// Sets how many threads parallel loops get when the calling thread calls.
  /// A library goes by the environment instead.
  void setThreads(unsigned count) const;

  /// Whether its buffers are on a GPU. A call may then return before its work
  /// has ended, unless it is timed.
  bool isOnDevice() const { return onDevice; }
  /// Whether it is a function of a compiled library.
  bool isExported() const { return exported != nullptr; }

  /// How many schedules came from a tuning database.
  unsigned countTunedKernels() const { return tunedKernels; }

  /// Copies of `arguments`, where the function needs them.
  llvm::Expected<std::vector<Array>> copyIn(ArrayRef<Array> arguments) const;

  /// Calls the function, and returns its results. `arguments` must fit its
  /// type. An error's text is a whole diagnostic. `seconds`, if given, gets the
  /// time of the call alone. An `Array` is copied to and fro if its argument
  /// has other strides; a view must have those.
  llvm::Expected<std::vector<Array>> call(ArrayRef<Array> arguments,
                                          double *seconds = nullptr) const;
  llvm::Expected<std::vector<Array>> call(ArrayRef<ArrayView> arguments,
                                          double *seconds = nullptr) const;

  /// What each call comes down to. `slots` are those of an `EntryPoint`, so a
  /// caller may lay them out once for many calls. A library puts its results in
  /// `outputs`.
  llvm::Error enter(int64_t *slots, ArrayRef<void *> outputs = {}) const;

  /// The seconds that a call takes. Its results are dropped.
  llvm::Expected<double> time(ArrayRef<Array> arguments) const;

  /// The seconds that `work` takes, which makes calls.
  llvm::Expected<double> measure(function_ref<llvm::Error()> work) const;

  /// Runs `work`, and returns what the kernels took in the calls that it made.
  /// There are none unless the function was compiled to be profiled.
  std::vector<KernelTime> profile(function_ref<void()> work) const;
  /// The same for the kernels of a GPU or of the emulator.
  std::vector<GpuKernel> profileGpu(function_ref<void()> work) const {
    return tir::profileGpu(work, resources);
  }

private:
  Executable(Signature signature, bool onDevice);

  /// Takes over the results that a call has left.
  llvm::Expected<std::vector<Array>>
  takeResults(int64_t *slots, ArrayRef<void *> outputs) const;

  Signature signature;
  /// Its arguments and then its results, as the runtime knows them.
  std::vector<tir_runtime::Parameter> parameters;
  /// What the `layout` of those points to.
  std::vector<std::shared_ptr<SmallVector<int64_t>>> layouts;
  bool onDevice;

  /// It has either `object` and `entry`, or `exported`.
  std::shared_ptr<LoadedObject> object;
  EntryPoint entry = nullptr;
  std::shared_ptr<LibraryFunction> exported;

  // What compiling has found.
  std::vector<KernelTime> kernels;
  unsigned tunedKernels = 0;
  DictionaryAttr resources;
};

struct Timing {
  double min = 0, median = 0, mean = 0;
  size_t runs = 0;
};

/// Times calls of `executable` for about `seconds`. Each starts from
/// `arguments`, whose entries at `written` are restored outside the timing.
llvm::Expected<Timing> benchmark(const Executable &executable,
                                 ArrayRef<Array> arguments,
                                 ArrayRef<unsigned> written, double seconds);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_EXECUTABLE_H
