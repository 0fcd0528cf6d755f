//===- Pipelines.h - The roads from tir to machine code ---------*- C++ -*-===//

#ifndef TIR_PIPELINES_PIPELINES_H
#define TIR_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::tir {

struct ToLLVMOptions : PassPipelineOptions<ToLLVMOptions> {
  Option<std::string> schedule{
      *this, "schedule",
      llvm::cl::desc("A file that holds a transform script")};
  Option<std::string> cpu{
      *this, "cpu",
      llvm::cl::desc(
          "LLVM's name of the CPU to compile for (default: this one)")};
  Option<bool> sanitize{
      *this, "sanitize",
      llvm::cl::desc("Check every access, and fill temporaries with poison"),
      llvm::cl::init(false)};
};

/// Schedules a module, and lowers it to the LLVM and OpenMP dialects.
void buildToLLVMPipeline(OpPassManager &pm, const ToLLVMOptions &options);

/// Registers `--tir-to-llvm-pipeline`.
void registerPipelines();

} // namespace mlir::tir

#endif // TIR_PIPELINES_PIPELINES_H
