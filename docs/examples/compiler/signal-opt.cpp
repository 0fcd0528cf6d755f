// A compiler with a dialect of its own, and tir's pipeline as its back end.

#include "Signal.h"

#include "tir/InitAll.h"
#include "tir/Pipelines/Pipelines.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

#include "SignalDialect.cpp.inc"
#define GET_OP_CLASSES
#include "SignalOps.cpp.inc"

using namespace mlir;

void example::SignalDialect::initialize() {
  addOperations<CorrelateOp, IntegrateOp>();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registry.insert<example::SignalDialect>();
  tir::registerAllDialects(registry);
  tir::registerAllPasses();
  registerPass(example::createLowerToTirPass);
  registerPass(example::createLowerToLoopsPass);
  PassPipelineRegistration<tir::ToLLVMOptions>(
      "signal-to-llvm", "Compile signal for a CPU",
      [](OpPassManager &pm, const tir::ToLLVMOptions &options) {
        pm.addNestedPass<func::FuncOp>(example::createLowerToTirPass());
        // This imports the linalg around signal.integrate, and leaves that op.
        tir::buildPreparePipeline(pm, options);
        pm.addNestedPass<func::FuncOp>(example::createLowerToLoopsPass());
        tir::buildToLLVMPipeline(pm, options);
      });
  return asMainReturnCode(MlirOptMain(argc, argv, "signal-opt\n", registry));
}
