//===- Compile.cpp - From a prepared module to code -----------------------===//

#include "tir/Execution/Compile.h"

#include "Conversion/GPUToNVVM/HostCode.h"
#include "Dialect/Tir/Transforms/Lowering.h"
#include "Target/Ptx.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Conversion/Passes.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
enum class Purpose : uint8_t { Process, Library, Kernels };
} // namespace

static OwningOpRef<ModuleOp> lower(ArrayRef<func::FuncOp> functions,
                                   const CompileOptions &options,
                                   Purpose purpose) {
  OwningOpRef<ModuleOp> module =
      functions[0]->getParentOfType<ModuleOp>().clone();
  ToNVVMOptions pipeline;
  pipeline.cpu = options.cpu;
  pipeline.triple = options.triple;
  pipeline.chip = options.chip;
  pipeline.target = options.target;
  pipeline.sanitize = options.sanitize;
  pipeline.checkUnproved = options.checkUnproved;
  pipeline.autoSchedule = options.autoSchedule;
  pipeline.plainLoops = options.plainLoops;
  pipeline.viaLinalg = options.viaLinalg;
  pipeline.profile = options.profile;
  pipeline.isOnlyEntered = true;
  pipeline.hidesFolders = purpose != Purpose::Process;
  // Before any schedule, where proofs are easiest. One that is accepted touches
  // the same elements. A check in a kernel would have the host wait for it.
  if ((purpose != Purpose::Process ||
       (options.target != Target::Cpu && options.checkUnproved)) &&
      checkExtents(*module))
    pipeline.checkUnproved = false;
  if (options.plainLoops) {
    extractScript(*module);
    module->walk([](ForOp loop) {
      loop.removeThreadAttr();
      loop.setKind(LoopKind::Serial);
    });
  } else {
    pipeline.schedule = options.schedule;
  }
  PassManager passes(module->getContext());
  if (options.target == Target::Cpu)
    buildPreparedToLLVMPipeline(passes, pipeline);
  else
    buildPreparedToNVVMPipeline(passes, pipeline);
  if (options.target == Target::Cuda && purpose != Purpose::Kernels)
    passes.addPass(createEmbedKernelsPass());
  return failed(passes.run(*module)) ? nullptr : std::move(module);
}

OwningOpRef<ModuleOp> tir::lowerCopy(ArrayRef<func::FuncOp> functions,
                                     const CompileOptions &options) {
  return lower(functions, options, Purpose::Process);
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

FailureOr<std::string> tir::compileKernels(ArrayRef<func::FuncOp> functions,
                                           const CompileOptions &options,
                                           bool assembles) {
  CompileOptions forGpu = options;
  forGpu.target = Target::Cuda;
  // The emulator sanitizes without changing the kernels.
  forGpu.sanitize &= options.target == Target::Cuda;
  OwningOpRef<ModuleOp> module = lower(functions, forGpu, Purpose::Kernels);
  FailureOr<Gpu> gpu = module ? Gpu::of(*module) : FailureOr<Gpu>();
  if (failed(gpu))
    return failure();
  FailureOr<std::string> ptx = generatePtx(findKernelModule(*module), *gpu);
  if (failed(ptx) || !assembles)
    return ptx;
  FailureOr<Cubin> cubin = assemblePtx(*ptx, *gpu, module->getLoc());
  if (failed(cubin))
    return failure();
  return cubin->bytes;
}

std::optional<Library>
tir::compileLibrary(ArrayRef<func::FuncOp> functions,
                    const CompileOptions &options,
                    const LibraryOptions &libraryOptions) {
  OwningOpRef<ModuleOp> module = lower(functions, options, Purpose::Library);
  if (!module)
    return std::nullopt;
  return generateLibrary(functions, *module, libraryOptions);
}
