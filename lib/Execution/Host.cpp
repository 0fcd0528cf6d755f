//===- Host.cpp - Compiling for this machine ------------------------------===//

#include "Host.h"

#include "Device.h"
#include "Tuning/Results.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

std::string tir::describeHardware(Target target) {
  if (target == Target::Cpu)
    return describeHost();
  return target == Target::Cuda
             ? expectedToOptional(findNameOfDevice()).value_or("")
             : "";
}

CompileOptions tir::getOptionsForProcess(CompileOptions options,
                                         ModuleOp module) {
  options.entryPointsOnly = true;
  // A check in a kernel would have the host wait for it.
  if (options.target != Target::Cpu && options.checksAccesses())
    options.checkExtents = true;
  // With no GPU it still compiles, and a call says what is missing.
  if (options.target == Target::Cuda && options.chip.empty() &&
      !module->hasAttr(Gpu::kAttrName)) {
    options.chip = expectedToOptional(findChipOfDevice()).value_or("");
    options.tuningHardware = describeHardware(options.target);
  }
  return options;
}

static LogicalResult checkRunsHere(ModuleOp lowered, Location loc) {
  FailureOr<Cpu> cpu = Cpu::of(lowered);
  if (failed(cpu))
    return failure();
  auto fail = [&](const Twine &problem) -> LogicalResult {
    return emitError(loc, "code for CPU '" + cpu->name + "' " + problem);
  };
  if (!cpu->hasHostArchitecture())
    return fail("is for " + cpu->triple + ", and cannot run on this machine");
  if (std::vector<std::string> missing = cpu->getFeaturesMissingOnHost();
      !missing.empty())
    return fail("cannot run on this machine, which lacks " +
                llvm::join(missing, ", "));
  return success();
}

std::optional<ProcessCode>
tir::compileForProcess(ArrayRef<func::FuncOp> functions,
                       const CompileOptions &options, Progress progress) {
  // Each half takes about as long as the other.
  double start = 0;
  auto advance = [&](double share) {
    if (progress)
      progress(start + share / 2);
  };
  auto prepared = functions[0]->getParentOfType<ModuleOp>();
  OwningOpRef<ModuleOp> module =
      lowerModule(prepared, getOptionsForProcess(options, prepared), advance);
  if (!module || failed(checkRunsHere(*module, functions[0]->getLoc())))
    return std::nullopt;
  start = 0.5;
  ProcessCode code = {
      emitEntryPoints(*module, functions, CodeFormat::Object, advance),
      (*module)->getAttrDictionary()};
  return code.object ? std::optional(std::move(code)) : std::nullopt;
}
