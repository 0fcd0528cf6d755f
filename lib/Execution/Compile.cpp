//===- Compile.cpp - From a prepared module to code -----------------------===//

#include "tir/Execution/Compile.h"

#include "Dialect/Tir/Transforms/Lowering.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"
#include "tir/Pipelines/Pipelines.h"

using namespace mlir;
using namespace mlir::tir;

static LogicalResult lower(ModuleOp module, const CompileOptions &options,
                           bool hidesFolders) {
  ToLLVMOptions pipeline;
  pipeline.cpu = options.cpu;
  pipeline.triple = options.triple;
  pipeline.sanitize = options.sanitize;
  pipeline.checkUnproved = options.checkUnproved;
  pipeline.autoSchedule = options.autoSchedule;
  pipeline.plainLoops = options.plainLoops;
  pipeline.viaLinalg = options.viaLinalg;
  pipeline.profile = options.profile;
  pipeline.isOnlyEntered = true;
  pipeline.hidesFolders = hidesFolders;
  if (options.plainLoops) {
    extractScript(module);
    module.walk([](ForOp loop) {
      loop.removeThreadAttr();
      loop.setKind(LoopKind::Serial);
    });
  } else {
    pipeline.schedule = options.schedule;
  }
  PassManager passes(module.getContext());
  buildPreparedToLLVMPipeline(passes, pipeline);
  return passes.run(module);
}

static OwningOpRef<ModuleOp> copyModule(ArrayRef<func::FuncOp> functions) {
  return functions[0]->getParentOfType<ModuleOp>().clone();
}

OwningOpRef<ModuleOp> tir::lowerCopy(ArrayRef<func::FuncOp> functions,
                                     const CompileOptions &options) {
  OwningOpRef<ModuleOp> module = copyModule(functions);
  return failed(lower(*module, options, /*hidesFolders=*/false))
             ? nullptr
             : std::move(module);
}

std::unique_ptr<llvm::MemoryBuffer>
tir::compileCode(ArrayRef<func::FuncOp> functions,
                 const CompileOptions &options, CodeFormat format) {
  OwningOpRef<ModuleOp> module = lowerCopy(functions, options);
  FailureOr<Cpu> cpu = module ? Cpu::of(*module) : FailureOr<Cpu>();
  if (failed(cpu))
    return nullptr;
  return generateCode(*module, *cpu, getEntryPointNames(functions), format);
}

std::optional<Library>
tir::compileLibrary(ArrayRef<func::FuncOp> functions, CompileOptions options,
                    const LibraryOptions &libraryOptions) {
  OwningOpRef<ModuleOp> module = copyModule(functions);
  // Before any schedule, where proofs are easiest. One that is accepted touches
  // the same elements.
  options.checkUnproved &= !checkExtents(*module);
  if (failed(lower(*module, options, /*hidesFolders=*/true)))
    return std::nullopt;
  return generateLibrary(functions, *module, libraryOptions);
}
