// Schedules and lowers the program on standard input, and prints it.

#include "tir/InitAll.h"
#include "tir/Pipelines/Pipelines.h"
#include "tir/Schedule/Schedule.h"
#include "tir/Target/Object.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

static bool schedule(ModuleOp module) {
  tir::Schedule schedule(module);
  tir::BlockHandle block = *schedule.getBlock({"S"});
  tir::LoopHandles loops = *schedule.getLoops(block);
  tir::LoopHandles parts = *schedule.split(loops[1], {std::nullopt, 4});
  return schedule.parallel(loops[2]).isRefused() &&
         !schedule.reorder({loops[2], parts[1]}).isRefused() &&
         !schedule.vectorize(parts[1]).isRefused();
}

int main() {
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  tir::registerAllPasses();
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>("-", &context);
  if (!module || !schedule(*module))
    return 1;

  tir::ToLLVMOptions options;
  options.shapeChecks = tir::ShapeChecks::Runtime;
  options.checkUnproved = true;
  PassManager passes(&context);
  tir::buildToLLVMPipeline(passes, options);
  if (failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
  FailureOr<tir::Cpu> cpu = tir::Cpu::of(*module);
  return failed(cpu) || !tir::generateCode(*module, *cpu, {"layer"});
}
