//===- Pipelines.h - The roads from tir to machine code ---------*- C++ -*-===//

#ifndef TIR_PIPELINES_PIPELINES_H
#define TIR_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::tir {

/// The fate of a shape constraint that is not proved.
enum class ShapeChecks : uint8_t { Runtime, Prove, Assume };

/// The names of those, for a command-line option.
inline llvm::cl::ValuesClass getShapeChecksNames() {
  return llvm::cl::values(
      clEnumValN(ShapeChecks::Runtime, "runtime", "Check it when it runs"),
      clEnumValN(ShapeChecks::Prove, "prove", "Refuse the program"),
      clEnumValN(ShapeChecks::Assume, "assume", "Take it for true"));
}

/// Where a program runs.
enum class Target : uint8_t { Cpu, Cuda, CudaEmu };

struct PrepareOptions : PassPipelineOptions<PrepareOptions> {
  Option<ShapeChecks> shapeChecks{
      *this, "shape-checks",
      llvm::cl::desc("What to do with a shape constraint that is not proved"),
      llvm::cl::init(ShapeChecks::Runtime), getShapeChecksNames()};
  Option<bool> shapeRemarks{
      *this, "shape-remarks",
      llvm::cl::desc("Say what became of each shape constraint"),
      llvm::cl::init(false)};
};

struct ToLLVMOptions : PrepareOptions {
  Option<std::string> schedule{
      *this, "schedule",
      llvm::cl::desc("A file that holds a transform script")};
  Option<std::string> cpu{
      *this, "cpu",
      llvm::cl::desc(
          "LLVM's name of the CPU to compile for (default: this one)")};
  Option<std::string> triple{
      *this, "triple",
      llvm::cl::desc("The system to compile for (default: that of the CPU)")};
  Option<bool> autoSchedule{
      *this, "auto-schedule",
      llvm::cl::desc("Give default schedules to tir functions too"),
      llvm::cl::init(false)};
  Option<bool> plainLoops{
      *this, "plain-loops",
      llvm::cl::desc("Give no default schedules, even to linalg"),
      llvm::cl::init(false)};
  Option<std::string> tuningDatabase{
      *this, "tuning-db",
      llvm::cl::desc("A file of tuning records, to take schedules from")};
  Option<bool> viaLinalg{
      *this, "via-linalg",
      llvm::cl::desc("Lower scheduled blocks through linalg, as a cross-check"),
      llvm::cl::init(false)};
  Option<bool> sanitize{
      *this, "sanitize",
      llvm::cl::desc("Check every access, and fill temporaries with poison"),
      llvm::cl::init(false)};
  Option<bool> checkUnproved{
      *this, "check-unproved",
      llvm::cl::desc("Check each access and division that is not proved safe"),
      llvm::cl::init(true)};
  Option<bool> trustAccesses{*this, "trust-accesses",
                             llvm::cl::desc("Leave those checks out"),
                             llvm::cl::init(false)};

  bool checksAccesses() const { return checkUnproved && !trustAccesses; }

  // Not public: all fields from here on, which serve our own tools.

  /// Whether the code calls into tir-run around each kernel.
  bool profile = false;
  /// What picks among tuning records, as in `--tir-auto-schedule`.
  std::string tuningHardware;
  unsigned tuningThreads = 0;
  /// Whether functions test at their start that loops stay inside buffers.
  bool checksExtents = false;
  /// Whether all calls will come through checked entry points.
  bool isOnlyEntered = false;
  /// Whether run-time messages name a file without its folder.
  bool stripsPaths = false;
  /// Whether the entry points take a workspace.
  bool plansWorkspace = false;
  /// Whether the entry points test their arguments for overlaps.
  bool checksOverlaps = true;
};

struct ToNVVMOptions : ToLLVMOptions {
  Option<std::string> chip{
      *this, "chip", llvm::cl::desc("The GPU to compile for (default: sm_80)")};
  Option<Target> target{
      *this, "target", llvm::cl::desc("Where the kernels run"),
      llvm::cl::init(Target::Cuda),
      llvm::cl::values(
          clEnumValN(Target::Cuda, "cuda", "On an NVIDIA GPU"),
          clEnumValN(Target::CudaEmu, "cuda-emu", "In the emulator"))};
};

/// Lowers shapes and tensors, which leaves the form that schedules work on.
void buildPreparePipeline(OpPassManager &pm, const PrepareOptions &options);

/// Schedules a prepared module, and lowers it to the LLVM and OpenMP dialects.
void buildPreparedToLLVMPipeline(OpPassManager &pm,
                                 const ToLLVMOptions &options);

/// Both of those.
void buildToLLVMPipeline(OpPassManager &pm, const ToLLVMOptions &options);

/// Schedules a prepared module, and lowers it to the LLVM dialect and one
/// `gpu.module` in NVVM. For the emulator, that module becomes LLVM too.
void buildPreparedToNVVMPipeline(OpPassManager &pm,
                                 const ToNVVMOptions &options);

/// The same, after `buildPreparePipeline`.
void buildToNVVMPipeline(OpPassManager &pm, const ToNVVMOptions &options);

/// Registers `--tir-prepare-pipeline`, `--tir-to-llvm-pipeline` and
/// `--tir-to-nvvm-pipeline`.
void registerPipelines();

} // namespace mlir::tir

#endif // TIR_PIPELINES_PIPELINES_H
