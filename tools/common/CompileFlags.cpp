//===- CompileFlags.cpp - What tir-run and tir-compile share --------------===//

#include "CompileFlags.h"
#include "Version.h"

#include "Execution/IntrinsicRunner.h"
#include "Support/Files.h"
#include "Support/Source.h"
#include "tir/InitAll.h"
#include "tir/Target/Gpu.h"

#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::tir;

void tir::removeLibraryOptions() {
  llvm::SmallPtrSet<cl::Option *, 32> foreign;
  for (const auto &[name, option] : cl::getRegisteredOptions())
    if (name != "h" && name != "help" && name != "help-hidden" &&
        name != "version")
      foreign.insert(option);
  for (cl::Option *option : foreign)
    option->removeArgument();
}

LogicalResult tir::complain(const Twine &message) {
  llvm::WithColor::error() << message << '\n';
  return failure();
}

void CompileFlags::parse(int argc, char **argv, StringRef overview) {
  setVersionPrinter();
  cl::HideUnrelatedOptions(group);
  cl::ParseCommandLineOptions(argc, argv, overview);
}

LogicalResult CompileFlags::checkTarget(StringRef triple) const {
  if (llvm::Error error = Cpu::get(cpu, triple).takeError())
    return complain(toString(std::move(error)));
  if (llvm::Error error = Gpu::get(chip).takeError())
    return complain(toString(std::move(error)));
  if (!chip.empty() && target == Target::Cpu)
    return complain("--chip needs --target cuda or cuda-emu");
  return success();
}

LogicalResult CompileFlags::checkOutput(StringRef path) const {
  for (StringRef input :
       {StringRef(file), StringRef(schedule), StringRef(tuningDatabase)})
    if (llvm::Error error = checkKeeps(input, path))
      return complain(toString(std::move(error)));
  return success();
}

void CompileFlags::fill(PrepareOptions &options) const {
  options.shapeChecks = shapeChecks.getValue();
  options.shapeRemarks = shapeRemarks.getValue();
}

CompileOptions CompileFlags::getOptions() const {
  CompileOptions options;
  options.schedule = schedule;
  options.cpu = cpu;
  options.target = target;
  options.chip = chip;
  options.sanitize = sanitize;
  options.checkUnproved = !trustAccesses;
  options.autoSchedule = autoSchedule;
  options.tuningDatabase = tuningDatabase;
  options.viaLinalg = viaLinalg;
  return options;
}

LogicalResult CompileFlags::withModule(
    function_ref<LogicalResult(OwningOpRef<ModuleOp>)> work) const {
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  tir::registerIntrinsicRunner(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  ScopedDiagnosticHandler placeless(&context, [](Diagnostic &diagnostic) {
    return success(isa<UnknownLoc>(diagnostic.getLocation()) &&
                   diagnostic.getNotes().empty() &&
                   diagnostic.getSeverity() == DiagnosticSeverity::Error &&
                   failed(complain(diagnostic.str())));
  });
  OwningOpRef<ModuleOp> module = loadModule(file, sources, &context);
  return module ? work(std::move(module)) : failure();
}
