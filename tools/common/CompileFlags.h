//===- CompileFlags.h - What tir-run and tir-compile share ------*- C++ -*-===//

#ifndef TIR_TOOLS_COMMON_COMPILEFLAGS_H
#define TIR_TOOLS_COMMON_COMPILEFLAGS_H

#include "Execution/Compile.h"
#include "tir/Pipelines/Pipelines.h"

#include "llvm/Support/CommandLine.h"

namespace mlir::tir {

namespace cl = llvm::cl;

struct CompileFlags {
  /// Parses the command line, or exits.
  void parse(int argc, char **argv, StringRef overview);
  /// Complains of a CPU or a chip that is unknown, or not of the target.
  LogicalResult checkTarget(StringRef triple = "") const;
  /// Fails if `path` is one of the inputs.
  LogicalResult checkOutput(StringRef path) const;
  void fill(PrepareOptions &options) const;
  CompileOptions getOptions() const;
  /// Loads `file`, and hands it to `work`. Diagnostics are printed meanwhile.
  LogicalResult
  withModule(function_ref<LogicalResult(OwningOpRef<ModuleOp>)> work) const;

  cl::OptionCategory group{"Options"};
  cl::opt<std::string> file{cl::Positional, cl::Required, cl::cat(group),
                            cl::desc("<file.mlir>")};
  cl::opt<std::string> schedule{"schedule", cl::cat(group),
                                cl::value_desc("script.mlir"),
                                cl::desc("A transform script to apply")};
  cl::opt<bool> autoSchedule{
      "auto-schedule", cl::cat(group),
      cl::desc("Give default schedules to tir functions too, as to linalg")};
  cl::opt<std::string> tuningDatabase{
      "tuning-db", cl::cat(group), cl::value_desc("file.jsonl"),
      cl::desc("Use the schedules that tir-tune has found")};
  cl::opt<bool> viaLinalg{
      "via-linalg", cl::cat(group),
      cl::desc("Lower scheduled blocks through linalg, as a cross-check")};
  cl::opt<Target> target{
      "target", cl::cat(group), cl::desc("Where to run"),
      cl::values(clEnumValN(Target::Cpu, "cpu", "The CPU"),
                 clEnumValN(Target::Cpu, "llvm", "The same, as TVM names it"),
                 clEnumValN(Target::Cuda, "cuda", "An NVIDIA GPU"),
                 clEnumValN(Target::CudaEmu, "cuda-emu",
                            "The kernels for that, emulated on the CPU"))};
  cl::opt<std::string> chip{
      "chip", cl::cat(group), cl::value_desc("name"),
      cl::desc(
          "The GPU to compile for (default: the one to run on, else sm_80)")};
  cl::opt<std::string> cpu{
      "cpu", cl::cat(group), cl::value_desc("name"),
      cl::desc("LLVM's name of the CPU to compile for (default: this one)")};
  cl::opt<ShapeChecks> shapeChecks{
      "shape-checks", cl::cat(group), getShapeChecksNames(),
      cl::desc("What to do with a shape constraint that is not proved")};
  cl::opt<bool> shapeRemarks{
      "shape-remarks", cl::cat(group),
      cl::desc("Say what became of each shape constraint")};
  cl::opt<bool> sanitize{
      "sanitize", cl::cat(group),
      cl::desc("Check every access, and fill temporaries with poison")};
  cl::opt<bool> trustAccesses{"trust-accesses", cl::cat(group),
                              cl::desc("Leave unchecked the accesses and "
                                       "divisions that are not proved safe")};
};

/// libLLVM registers thousands of options of its own, `--threads` among them.
/// Call this before making any flag.
void removeLibraryOptions();

/// Prints an error that has no place in a file.
LogicalResult complain(const Twine &message);

} // namespace mlir::tir

#endif // TIR_TOOLS_COMMON_COMPILEFLAGS_H
