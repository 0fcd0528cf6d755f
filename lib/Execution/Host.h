//===- Host.h - Compiling for this machine ----------------------*- C++ -*-===//

#ifndef TIR_LIB_EXECUTION_HOST_H
#define TIR_LIB_EXECUTION_HOST_H

#include "Driver/Compile.h"

namespace mlir::tir {

/// What runs the code for `target` in this process, as tuning records name it.
/// Empty for the emulator, or if there is no GPU.
std::string describeHardware(Target target);

/// `options`, for code of `module` that runs in this process. With no chip
/// named, it is for the GPU at hand.
CompileOptions getOptionsForProcess(CompileOptions options, ModuleOp module);

/// An object file that this machine can run, and `LoadedObject` load.
struct ProcessCode {
  std::unique_ptr<llvm::MemoryBuffer> object;
  /// What lowering has noted on the module.
  DictionaryAttr attributes;
};

/// `functions` are of one prepared module, and there is at least one. Reports
/// errors to the context.
std::optional<ProcessCode> compileForProcess(ArrayRef<func::FuncOp> functions,
                                             const CompileOptions &options,
                                             Progress progress = {});

} // namespace mlir::tir

#endif // TIR_LIB_EXECUTION_HOST_H
