//===- Cpu.cpp - The CPU that code is made for ----------------------------===//

#include "tir/Target/Cpu.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/Threading.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>
#include <unistd.h>

using namespace mlir;
using namespace mlir::tir;

static llvm::Triple getHostTriple() {
  return llvm::Triple(llvm::sys::getProcessTriple());
}

/// Null if LLVM was built without it.
static const llvm::Target *getTarget(const llvm::Triple &triple) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  std::string error;
  return llvm::TargetRegistry::lookupTarget(triple, error);
}

static std::unique_ptr<llvm::MCSubtargetInfo>
getSubtarget(const llvm::Triple &triple, StringRef name) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      getTarget(triple)->createMCSubtargetInfo(triple, name, ""));
}

static std::optional<llvm::Triple> findTriple(StringRef name) {
  for (const llvm::Triple &triple :
       {getHostTriple(), llvm::Triple("x86_64-unknown-linux-gnu"),
        llvm::Triple("aarch64-unknown-linux-gnu")})
    if (getTarget(triple) && getSubtarget(triple, "")->isCPUStringValid(name))
      return triple;
  return std::nullopt;
}

static void measureHost(Cpu &cpu) {
  cpu.cores = llvm::hardware_concurrency().compute_thread_count();
#ifdef _SC_LEVEL2_CACHE_SIZE
  // Either may be 0 where the C library cannot tell.
  if (int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    cpu.l1Bytes = bytes;
  if (int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    cpu.l2Bytes = bytes;
#endif
}

llvm::Expected<Cpu> Cpu::get(StringRef name) {
  Cpu cpu;
  std::vector<std::string> features;
  if (name == kNative) {
    cpu.triple = getHostTriple().str();
    cpu.name = llvm::sys::getHostCPUName();
    measureHost(cpu);
    // A virtual machine may hide some of what the name implies.
    for (const auto &feature : llvm::sys::getHostCPUFeatures())
      features.push_back((feature.second ? "+" : "-") + feature.first().str());
    llvm::sort(features);
  } else {
    std::optional<llvm::Triple> triple = findTriple(name);
    if (!triple)
      return llvm::createStringError("unknown CPU '" + name +
                                     "'; use 'native', or a name that `llc "
                                     "-mcpu=help` lists");
    cpu.triple = triple->str();
    cpu.name = name;
    for (const llvm::SubtargetFeatureKV &feature :
         getSubtarget(*triple, name)->getEnabledProcessorFeatures())
      features.push_back(std::string("+") + feature.Key);
    if (triple->isX86() && !llvm::is_contained(features, "+64bit"))
      return llvm::createStringError("CPU '" + name + "' has no 64-bit mode");
  }
  cpu.features = llvm::join(features, ",");
  cpu.vectorBits = llvm::is_contained(features, "+avx512f") ? 512
                   : llvm::is_contained(features, "+avx")   ? 256
                                                            : 128;
  cpu.vectorRegisters =
      llvm::Triple(cpu.triple).isX86() && cpu.vectorBits < 512 ? 16 : 32;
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
      getTarget(llvm::Triple(triple))
          ->createTargetMachine(llvm::Triple(triple), name, features,
                                llvm::TargetOptions(), llvm::Reloc::PIC_,
                                llvm::CodeModel::Small,
                                llvm::CodeGenOptLevel::Aggressive));
}

bool Cpu::hasHostArchitecture() const {
  return llvm::Triple(triple).getArch() == getHostTriple().getArch();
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
