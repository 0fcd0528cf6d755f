//===- Cpu.cpp - The CPU that code is made for ----------------------------===//

#include "tir/Target/Cpu.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::tir;

static llvm::Triple getHostTriple() {
  return llvm::Triple(llvm::sys::getProcessTriple());
}

static const llvm::Target &getHostTarget() {
  static const llvm::Target *const target = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();
    std::string error;
    const llvm::Target *found =
        llvm::TargetRegistry::lookupTarget(getHostTriple(), error);
    if (!found)
      llvm::reportFatalUsageError(Twine(error));
    return found;
  }();
  return *target;
}

static std::unique_ptr<llvm::MCSubtargetInfo> getSubtarget(StringRef name) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      getHostTarget().createMCSubtargetInfo(getHostTriple(), name, ""));
}

llvm::Expected<Cpu> Cpu::get(StringRef name) {
  Cpu cpu;
  std::vector<std::string> features;
  if (name == kNative) {
    cpu.name = llvm::sys::getHostCPUName();
    // A virtual machine may hide some of what the name implies.
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      features.push_back((feature.second ? "+" : "-") + feature.first().str());
    llvm::sort(features);
  } else {
    if (!getSubtarget("")->isCPUStringValid(name))
      return llvm::createStringError("unknown CPU '" + name +
                                     "'; use 'native', or a name that `llc "
                                     "-mcpu=help` lists");
    cpu.name = name;
    for (const llvm::SubtargetFeatureKV &feature :
         getSubtarget(name)->getEnabledProcessorFeatures())
      features.push_back(std::string("+") + feature.Key);
    if (getHostTriple().isX86() && !llvm::is_contained(features, "+64bit"))
      return llvm::createStringError("CPU '" + name + "' has no 64-bit mode");
  }
  cpu.features = llvm::join(features, ",");
  cpu.vectorBits = llvm::is_contained(features, "+avx512f") ? 512
                   : llvm::is_contained(features, "+avx")   ? 256
                                                            : 128;
  return cpu;
}

FailureOr<Cpu> Cpu::of(Operation *op) {
  StringAttr name;
  for (Operation *scope = op; scope && !name; scope = scope->getParentOp())
    name = scope->getAttrOfType<StringAttr>(kAttrName);
  llvm::Expected<Cpu> cpu = get(name ? name.getValue() : StringRef(kNative));
  if (!cpu)
    return emitError(op->getLoc(), llvm::toString(cpu.takeError()));
  return *cpu;
}

std::unique_ptr<llvm::TargetMachine> Cpu::createTargetMachine() const {
  return std::unique_ptr<llvm::TargetMachine>(
      getHostTarget().createTargetMachine(
          getHostTriple(), name, features, llvm::TargetOptions(),
          llvm::Reloc::PIC_, llvm::CodeModel::Small,
          llvm::CodeGenOptLevel::Aggressive));
}

std::vector<std::string> Cpu::getFeaturesMissingOnHost() const {
  // The compiler emits no system, crypto or transactional instructions, and
  // virtual machines often hide those.
  auto mayBeEmitted = [](StringRef feature) {
    for (StringRef prefix :
         {"avx", "sse", "ssse", "fma", "f16c", "bmi", "lzcnt", "popcnt",
          "movbe", "gfni", "xop", "tbm", "egpr", "sve", "dotprod", "fullfp16",
          "bf16", "i8mm", "lse"})
      if (feature.starts_with(prefix))
        return true;
    return false;
  };
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  std::vector<std::string> missing;
  for (StringRef feature : llvm::split(features, ','))
    if (feature.consume_front("+") && mayBeEmitted(feature) &&
        host.contains(feature) && !host.lookup(feature))
      missing.push_back(feature.str());
  return missing;
}
