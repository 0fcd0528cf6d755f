//===- Compile.h - From a prepared module to code ---------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_COMPILE_H
#define TIR_LIB_EXECUTION_COMPILE_H

#include "Export/Library/Library.h"
#include "tir/Pipelines/Pipelines.h"

namespace mlir::tir {

struct CompileOptions {
  /// As the options of --tir-to-llvm-pipeline.
  std::string schedule, cpu, triple, tuningDatabase;
  /// That the code will run with, or 0 for the usual. It picks tuning records.
  unsigned threads = 0;
  bool sanitize = false, checkUnproved = true;
  /// Compile the program as it was before any schedule: with no script, and
  /// with every loop serial.
  bool plainLoops = false;
  bool autoSchedule = false, viaLinalg = false;
  /// Keep the time of each kernel, for `Executable::profile`.
  bool profile = false;
  Target target = Target::Cpu;
  std::string chip = "";
  /// Test at the start that loops stay inside buffers, as a library does.
  bool checksFirst = false;
  /// For `Target::Cpu`: have the entry points take a workspace.
  bool plansWorkspace = false;
  /// Needless if all that a call writes is newly allocated.
  bool checksOverlaps = true;
  Progress progress = {};
};

/// What runs the code for `target` in this process, as tuning records name it.
/// Empty for the emulator, or if there is no GPU.
std::string describeHardware(Target target);

// These take functions of one prepared module, at least one. They report errors
// to the context, and then return nothing.

/// The code for the entry points.
std::unique_ptr<llvm::MemoryBuffer>
compileCode(ArrayRef<func::FuncOp> functions, const CompileOptions &options,
            CodeFormat format);

/// An object file that this machine can run, and `LoadedCode` load.
struct ProcessCode {
  std::unique_ptr<llvm::MemoryBuffer> object;
  /// What lowering has noted on the module.
  DictionaryAttr attributes;
};

/// With no chip named, it is for the GPU at hand.
std::optional<ProcessCode> compileForProcess(ArrayRef<func::FuncOp> functions,
                                             const CompileOptions &options);

/// The PTX of the kernels, or with `assembles` the cubin.
FailureOr<std::string> compileKernels(ArrayRef<func::FuncOp> functions,
                                      const CompileOptions &options,
                                      bool assembles);

/// A library. It checks at the start what it can of its accesses, and the rest
/// if `checkUnproved` is set.
std::optional<Library> compileLibrary(ArrayRef<func::FuncOp> functions,
                                      const CompileOptions &options,
                                      const LibraryOptions &libraryOptions);

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_COMPILE_H
