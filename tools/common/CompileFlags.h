//===- CompileFlags.h - What tir-run and tir-compile share ------*- C++ -*-===//

#ifndef TIR_TOOLS_COMMON_COMPILEFLAGS_H
#define TIR_TOOLS_COMMON_COMPILEFLAGS_H

#include "Driver/Compile.h"

#include "llvm/Support/CommandLine.h"

namespace mlir::tir {

namespace cl = llvm::cl;

struct CompileFlags {
  CompileFlags();

  /// Makes `option`, which is one of `options`, a flag.
  void offer(cl::Option &option);
  /// Parses the command line, or exits.
  void parse(int argc, char **argv, StringRef overview);
  /// Complains of a CPU or a chip that is unknown, or not of the target.
  LogicalResult checkTarget() const;
  /// Fails if `path` is one of the inputs, or the reproducer.
  LogicalResult checkOutput(StringRef path) const;
  /// Prepares `module`, and returns its functions called `entries`. `chosen`
  /// are the options that it will be lowered with. Returns none after an error.
  SmallVector<func::FuncOp> prepare(ModuleOp module,
                                    ArrayRef<std::string> entries,
                                    const CompileOptions &chosen) const;
  /// Loads `file`, and hands it to `work`. Diagnostics are printed meanwhile.
  LogicalResult
  withModule(function_ref<LogicalResult(OwningOpRef<ModuleOp>)> work) const;

  cl::OptionCategory group{"Options"};
  cl::opt<std::string> file{cl::Positional, cl::Required, cl::cat(group),
                            cl::desc("<file.mlir>")};
  cl::opt<bool> remarks{
      "remarks", cl::cat(group),
      cl::desc("Say which rule each kernel has, and why anything is slow")};
  cl::opt<std::string> reproducer{
      "reproducer", cl::cat(group), cl::value_desc("file.mlir"),
      cl::desc("Write the input and its passes, for tir-opt --run-reproducer")};
  CompileOptions options;
};

/// libLLVM registers thousands of options of its own, `--threads` among them.
/// Call this before making any flag.
void removeLibraryOptions();

/// Prints an error that has no place in a file.
LogicalResult complain(const Twine &message);

} // namespace mlir::tir

#endif // TIR_TOOLS_COMMON_COMPILEFLAGS_H
