//===- Object.cpp - From the LLVM dialect to machine code -----------------===//

#include "tir/Target/Object.h"

#include "Emit.h"
#include "LateRewrites.h"
#include "LongFunctions.h"
#include "Support/Interrupts.h"
#include "WideCalls.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::tir;

/// Hides all definitions but `exported`, so that unused ones are not compiled.
/// They are renamed too, or LLVM would take a user's `expf` for the library's.
static void hideDefinitions(llvm::Module &module,
                            ArrayRef<std::string> exported) {
  llvm::StringSet<> kept(llvm::from_range, exported);
  for (llvm::GlobalObject &global : module.global_objects()) {
    if (global.isDeclaration() || kept.contains(global.getName()) ||
        global.getName().starts_with("llvm."))
      continue;
    global.setLinkage(llvm::GlobalValue::InternalLinkage);
    global.setName("local." + global.getName().str());
  }
}

namespace {
/// Counts the functions that have been through the optimizer, and then through
/// the back end.
class Counter : public llvm::FunctionPass {
public:
  Counter(llvm::Module &module, Progress progress)
      : FunctionPass(id), module(module), progress(progress) {}

  void count() {
    if (!progress)
      return;
    // Inlining lowers the total. To count it each time would be quadratic.
    if (done++ >= recount) {
      total = static_cast<double>(
          llvm::count_if(module, [](const llvm::Function &function) {
            return !function.isDeclaration();
          }));
      recount = done + total / 16;
    }
    progress(std::min(done / (2 * total), 1.0));
  }

  bool runOnFunction(llvm::Function &) override {
    count();
    if (!checkpoint() || module.getTargetTriple().isNVPTX())
      return false;
    // The back end has no way to stop, but it passes over such functions.
    for (llvm::Function &function : module)
      if (!function.isDeclaration() && !function.hasPrivateLinkage())
        function.setLinkage(llvm::GlobalValue::AvailableExternallyLinkage);
    return true;
  }

private:
  static inline char id = 0;
  llvm::Module &module;
  Progress progress;
  double done = 0, total = 1, recount = 0;
};
} // namespace

static void optimize(llvm::Module &module, llvm::TargetMachine &machine,
                     Counter &counter) {
  llvm::PassInstrumentationCallbacks callbacks;
  callbacks.registerAfterPassCallback(
      [&](StringRef pass, const llvm::Any &, const llvm::PreservedAnalyses &) {
        // It runs once on each function, and late.
        if (pass == "DivRemPairsPass")
          counter.count();
      });
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const llvm::Any &) {
        // It is for indirect calls, and is slow on many arguments.
        return !checkpoint() && pass != "CalledValuePropagationPass";
      });
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions options;
  bool isForGpu = machine.getTargetTriple().isNVPTX();
  options.SLPVectorization = options.LoopVectorization = !isForGpu;
  llvm::PassBuilder builder(&machine, options, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  if (!isForGpu) {
    dissolveWideCalls(module, functions);
    splitLongFunctions(module, functions);
  }
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3)
      .run(module, modules);
  for (llvm::Function &function : module)
    if (!function.isDeclaration() && !isForGpu)
      applyLateRewrites(function, functions);
}

std::unique_ptr<llvm::Module> tir::translate(ModuleOp module, const Cpu &cpu,
                                             ArrayRef<std::string> exported,
                                             llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context);
  if (!translated)
    return nullptr;
  for (const std::string &name : exported) {
    if (!translated->getNamedValue(name)) {
      emitError(module.getLoc())
          << "cannot export '" << name << "', which the module lacks";
      return nullptr;
    }
  }
  std::unique_ptr<llvm::TargetMachine> machine = cpu.createTargetMachine();
  translated->setTargetTriple(machine->getTargetTriple());
  translated->setDataLayout(machine->createDataLayout());
  hideDefinitions(*translated, exported);
  // OpenMP's outlined functions have none, and the IR may be compiled
  // elsewhere.
  for (llvm::Function &function : *translated) {
    if (function.isDeclaration() || function.hasFnAttribute("target-cpu"))
      continue;
    function.addFnAttr("target-cpu", cpu.name);
    function.addFnAttr("target-features", cpu.features);
  }
  return translated;
}

std::unique_ptr<llvm::MemoryBuffer> tir::emitCode(llvm::Module &module,
                                                  const Cpu &cpu,
                                                  CodeFormat format,
                                                  Location loc) {
  return emitCode(module, *cpu.createTargetMachine(), format, loc);
}

std::unique_ptr<llvm::MemoryBuffer>
tir::emitCode(llvm::Module &module, llvm::TargetMachine &machine,
              CodeFormat format, Location loc, Progress progress) {
  auto counter = std::make_unique<Counter>(module, progress);
  optimize(module, machine, *counter);
  if (checkpoint())
    return nullptr;

  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  if (format == CodeFormat::LLVMIR) {
    module.print(stream, nullptr);
  } else if (machine.addPassesToEmitFile(
                 passes, stream, nullptr,
                 format == CodeFormat::Object
                     ? llvm::CodeGenFileType::ObjectFile
                     : llvm::CodeGenFileType::AssemblyFile)) {
    emitError(loc, "LLVM cannot emit objects for this target");
    return nullptr;
  }
  passes.add(counter.release());
  passes.run(module);
  if (checkpoint())
    return nullptr;
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(
      std::move(bytes), /*RequiresNullTerminator=*/false);
}

std::vector<std::string> tir::getImports(llvm::MemoryBufferRef object) {
  using llvm::cantFail;
  auto file = cantFail(llvm::object::ObjectFile::createObjectFile(object));
  std::vector<std::string> names;
  for (const llvm::object::SymbolRef &symbol : file->symbols())
    if (StringRef name = cantFail(symbol.getName());
        (cantFail(symbol.getFlags()) & llvm::object::SymbolRef::SF_Undefined) &&
        name != "_GLOBAL_OFFSET_TABLE_")
      names.push_back(name.str());
  return names;
}

std::unique_ptr<llvm::MemoryBuffer>
tir::generateCode(ModuleOp module, const Cpu &cpu,
                  ArrayRef<std::string> exported, CodeFormat format,
                  Progress progress) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translate(module, cpu, exported, context);
  return translated ? emitCode(*translated, *cpu.createTargetMachine(), format,
                               module.getLoc(), progress)
                    : nullptr;
}
