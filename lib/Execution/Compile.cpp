//===- Compile.cpp - From a prepared module to code -----------------------===//

#include "Compile.h"

#include "Codegen/Gpu/NVVM/HostCode.h"
#include "Codegen/Gpu/NVVM/Ptx.h"
#include "Device.h"
#include "Support/Interrupts.h"
#include "Tuning/Results.h"
#include "tir/Codegen/Passes.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Conversion/Passes.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Dialect/Tir/TransformOps/Script.h"

#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
enum class Purpose : uint8_t { Process, Library, Kernels };

/// Tells how many of the passes have run.
struct PassCounter : PassInstrumentation {
  PassCounter(Progress progress, size_t total)
      : progress(progress), total(static_cast<double>(total)) {}

  void runAfterPass(Pass *, Operation *op) override {
    if (isa<ModuleOp>(op))
      progress(std::min(++done / total, 1.0));
  }

  Progress progress;
  double done = 0, total;
};

/// Stops the pipeline once its result is no longer wanted.
struct PassCheckpoints : PassInstrumentation {
  void runAfterPass(Pass *pass, Operation *op) override {
    if (isa<ModuleOp>(op) && checkpoint())
      signalPassFailure(pass);
  }
};
} // namespace

std::string tir::describeHardware(Target target) {
  if (target == Target::Cpu)
    return describeHost();
  return target == Target::Cuda
             ? expectedToOptional(findNameOfDevice()).value_or("")
             : "";
}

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
  pipeline.tuningDatabase = options.tuningDatabase;
  pipeline.tuningThreads = options.threads;
  // With no GPU it still compiles, and a call says what is missing.
  if (purpose == Purpose::Process && options.target == Target::Cuda &&
      options.chip.empty() && !(*module)->hasAttr(Gpu::kAttrName)) {
    pipeline.chip = expectedToOptional(findChipOfDevice()).value_or("");
    pipeline.tuningHardware = describeHardware(options.target);
  }
  pipeline.sanitize = options.sanitize;
  pipeline.checkUnproved = options.checkUnproved;
  pipeline.autoSchedule = options.autoSchedule;
  pipeline.plainLoops = options.plainLoops;
  pipeline.viaLinalg = options.viaLinalg;
  pipeline.profile = options.profile;
  pipeline.isOnlyEntered = true;
  pipeline.plansWorkspace = options.plansWorkspace;
  pipeline.checksOverlaps = options.checksOverlaps;
  pipeline.stripsPaths = purpose != Purpose::Process;
  // A check in a kernel would have the host wait for it.
  pipeline.checksExtents =
      purpose != Purpose::Process || options.checksFirst ||
      (options.target != Target::Cpu && options.checkUnproved);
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
  passes.addInstrumentation(std::make_unique<PassCheckpoints>());
  if (options.progress)
    passes.addInstrumentation(
        std::make_unique<PassCounter>(options.progress, passes.size()));
  return failed(passes.run(*module)) ? nullptr : std::move(module);
}

std::unique_ptr<llvm::MemoryBuffer>
tir::compileCode(ArrayRef<func::FuncOp> functions,
                 const CompileOptions &options, CodeFormat format) {
  OwningOpRef<ModuleOp> module = lower(functions, options, Purpose::Process);
  FailureOr<Cpu> cpu = module ? Cpu::of(*module) : FailureOr<Cpu>();
  if (failed(cpu))
    return nullptr;
  return generateCode(*module, *cpu, getEntryPointNames(functions), format);
}

std::optional<ProcessCode>
tir::compileForProcess(ArrayRef<func::FuncOp> functions,
                       const CompileOptions &options) {
  bool isForDevice = options.target == Target::Cuda;
  CompileOptions own = options;
  // Each half takes about as long as the other.
  double start = 0;
  auto advance = [&](double share) {
    if (options.progress)
      options.progress(start + share / 2);
  };
  own.progress = advance;
  OwningOpRef<ModuleOp> module = lower(functions, own, Purpose::Process);
  FailureOr<Cpu> cpu = module ? Cpu::of(*module) : FailureOr<Cpu>();
  if (failed(cpu))
    return std::nullopt;
  auto fail = [&](const Twine &problem) {
    emitError(functions[0]->getLoc(),
              "code for CPU '" + cpu->name + "' " + problem);
    return std::nullopt;
  };
  if (!cpu->hasHostArchitecture())
    return fail("is for " + cpu->triple + ", and cannot run on this machine");
  if (std::vector<std::string> missing = cpu->getFeaturesMissingOnHost();
      !missing.empty())
    return fail("cannot run on this machine, which lacks " +
                llvm::join(missing, ", "));
  SmallVector<std::string> names = getEntryPointNames(functions);
  if (isForDevice)
    names.emplace_back(kUnloadFunction);
  start = 0.5;
  ProcessCode code = {
      generateCode(*module, *cpu, names, CodeFormat::Object, advance),
      (*module)->getAttrDictionary()};
  return code.object ? std::optional(std::move(code)) : std::nullopt;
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
