//===- CompileFlags.cpp - What tir-run and tir-compile share --------------===//

#include "CompileFlags.h"
#include "Version.h"

#include "Dialect/Tir/Utils/Remarks.h"
#include "Driver/Entries.h"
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

CompileFlags::CompileFlags() {
  options.workspace = true;
  for (cl::Option *option : std::initializer_list<cl::Option *>{
           &options.target, &options.cpu, &options.chip, &options.schedule,
           &options.autoSchedule, &options.tuningDatabase, &options.viaLinalg,
           &options.shapeChecks, &options.shapeRemarks,
           &options.raiseComposites, &options.sanitize, &options.trustAccesses})
    offer(*option);
}

void CompileFlags::offer(cl::Option &option) {
  option.removeArgument();
  option.Subs.clear();
  option.addCategory(group);
  option.addArgument();
}

void CompileFlags::parse(int argc, char **argv, StringRef overview) {
  setVersionPrinter();
  cl::HideUnrelatedOptions(group);
  cl::ParseCommandLineOptions(argc, argv, overview);
}

LogicalResult CompileFlags::checkTarget() const {
  if (llvm::Error error = Cpu::get(options.cpu, options.triple).takeError())
    return complain(toString(std::move(error)));
  if (llvm::Error error = Gpu::get(options.chip).takeError())
    return complain(toString(std::move(error)));
  if (!options.chip.empty() && options.target == Target::Cpu)
    return complain("--chip needs --target cuda or cuda-emu");
  return success();
}

static LogicalResult checkKeepsInputs(const CompileFlags &flags,
                                      StringRef path) {
  const CompileOptions &options = flags.options;
  for (StringRef input : {StringRef(flags.file), StringRef(options.schedule),
                          StringRef(options.tuningDatabase)})
    if (llvm::Error error = checkKeeps(input, path))
      return complain(toString(std::move(error)));
  return success();
}

LogicalResult CompileFlags::checkOutput(StringRef path) const {
  if (llvm::Error error = checkApart(path, reproducer))
    return complain(toString(std::move(error)));
  if (path == "-" && reproducer == "-")
    return complain("the reproducer and another output would both go to '-'");
  return checkKeepsInputs(*this, path);
}

SmallVector<func::FuncOp>
CompileFlags::prepare(ModuleOp module, ArrayRef<std::string> entries,
                      const CompileOptions &chosen) const {
  auto print = [&](raw_ostream &stream) {
    stream << printCompile(module, chosen, entries);
  };
  if (failed(checkKeepsInputs(*this, reproducer)))
    return {};
  // At once, since it is most wanted when a pass fails.
  if (!reproducer.empty())
    if (llvm::Error error = writeFiles({{reproducer, print}})) {
      (void)complain(toString(std::move(error)));
      return {};
    }
  if (failed(prepareModule(module, chosen, entries)))
    return {};
  return llvm::map_to_vector(entries, [&](StringRef name) {
    return module.lookupSymbol<func::FuncOp>(name);
  });
}

LogicalResult CompileFlags::withModule(
    function_ref<LogicalResult(OwningOpRef<ModuleOp>)> work) const {
  DialectRegistry registry;
  tir::registerAllDialects(registry);
  tir::registerIntrinsicRunner(registry);
  registerPassesForScripts();
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  // An entry may not need them, and otherwise our own message says more.
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  ScopedDiagnosticHandler placeless(&context, [](Diagnostic &diagnostic) {
    return success(isa<UnknownLoc>(diagnostic.getLocation()) &&
                   diagnostic.getNotes().empty() &&
                   diagnostic.getSeverity() == DiagnosticSeverity::Error &&
                   failed(complain(diagnostic.str())));
  });
  if (remarks)
    showRemarks(context);
  OwningOpRef<ModuleOp> module =
      unwrapModule(loadModule(file, sources, &context));
  return module ? work(std::move(module)) : failure();
}
