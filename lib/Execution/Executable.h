//===- Executable.h - A function compiled into this process -----*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_EXECUTABLE_H
#define TIR_LIB_EXECUTION_EXECUTABLE_H

#include "Array.h"
#include "Compile.h"
#include "Device.h"
#include "LoadedCode.h"
#include "Program.h"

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

class Executable {
public:
  /// Compiles a copy of `program`. Reports errors to the context, and then
  /// returns null.
  static std::unique_ptr<Executable> compile(const Program &program,
                                             const CompileOptions &options);
  /// The same for several functions of one prepared module, of which there must
  /// be at least one.
  static FailureOr<std::vector<Executable>>
  compileAll(ArrayRef<func::FuncOp> functions, const CompileOptions &options);

  /// Sets how many threads parallel loops get when the calling thread calls.
  void setThreads(unsigned count) const { code->setThreads(count); }

  /// Whether its buffers are on a GPU. A call may then return before its work
  /// has ended, unless it is timed.
  bool isOnDevice() const { return code->isOnDevice(); }

  /// How many schedules came from a tuning database.
  unsigned countTunedKernels() const { return tunedKernels; }

  /// Copies of `arguments`, where the function needs them.
  llvm::Expected<std::vector<Array>> copyIn(ArrayRef<Array> arguments) const;

  /// Calls the function, and returns its results. `arguments` must fit its
  /// type. An error's text is a whole diagnostic. `seconds`, if given, gets the
  /// time of the call alone.
  llvm::Expected<std::vector<Array>> call(ArrayRef<Array> arguments,
                                          double *seconds = nullptr) const;
  llvm::Expected<std::vector<Array>> call(ArrayRef<ArrayView> arguments,
                                          double *seconds = nullptr) const;

  /// The seconds that a call takes. Its results are dropped.
  llvm::Expected<double> time(ArrayRef<Array> arguments) const;

  /// Runs `work`, and returns what the kernels took in the calls that it made.
  /// There are none unless the function was compiled to be profiled.
  std::vector<KernelTime> profile(function_ref<void()> work) const;
  /// The same for the kernels of a GPU or of the emulator.
  std::vector<GpuKernel> profileGpu(function_ref<void()> work) const {
    return tir::profileGpu(work, resources);
  }

private:
  Executable() = default;

  llvm::Expected<std::vector<Array>> invoke(ArrayRef<ArrayView> arguments,
                                            double *seconds, bool keeps) const;

  std::vector<KernelTime> kernels;
  unsigned tunedKernels = 0;

  std::shared_ptr<LoadedCode> code;
  DictionaryAttr resources;
  FunctionType type;
  EntryPoint entry = nullptr;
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
