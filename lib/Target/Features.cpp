//===- Features.cpp - Instruction sets that code may use ------------------===//

#include "Features.h"

#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::tir;
using tir_runtime::Feature;

static constexpr int64_t kEax = 0, kEbx = 1, kEcx = 2, kEdx = 3;
static constexpr int64_t kExtended = 0x80000001;
static constexpr int64_t kYmm = 0x6, kZmm = 0xe6, kApx = 1 << 19;

static constexpr Feature kX86[] = {
    {"sse3", 1, 0, kEcx, 0, 0},
    {"ssse3", 1, 0, kEcx, 9, 0},
    {"sse4.1", 1, 0, kEcx, 19, 0},
    {"sse4.2", 1, 0, kEcx, 20, 0},
    {"movbe", 1, 0, kEcx, 22, 0},
    {"popcnt", 1, 0, kEcx, 23, 0},
    {"avx", 1, 0, kEcx, 28, kYmm},
    {"fma", 1, 0, kEcx, 12, kYmm},
    {"f16c", 1, 0, kEcx, 29, kYmm},
    {"lzcnt", kExtended, 0, kEcx, 5, 0},
    {"sse4a", kExtended, 0, kEcx, 6, 0},
    {"xop", kExtended, 0, kEcx, 11, kYmm},
    {"fma4", kExtended, 0, kEcx, 16, kYmm},
    {"tbm", kExtended, 0, kEcx, 21, 0},
    {"bmi", 7, 0, kEbx, 3, 0},
    {"bmi2", 7, 0, kEbx, 8, 0},
    {"gfni", 7, 0, kEcx, 8, 0},
    {"avx2", 7, 0, kEbx, 5, kYmm},
    {"avxvnni", 7, 1, kEax, 4, kYmm},
    {"avxifma", 7, 1, kEax, 23, kYmm},
    {"avxvnniint8", 7, 1, kEdx, 4, kYmm},
    {"avxneconvert", 7, 1, kEdx, 5, kYmm},
    {"avxvnniint16", 7, 1, kEdx, 10, kYmm},
    {"avx512f", 7, 0, kEbx, 16, kZmm},
    {"avx512dq", 7, 0, kEbx, 17, kZmm},
    {"avx512ifma", 7, 0, kEbx, 21, kZmm},
    {"avx512cd", 7, 0, kEbx, 28, kZmm},
    {"avx512bw", 7, 0, kEbx, 30, kZmm},
    {"avx512vl", 7, 0, kEbx, 31, kZmm},
    {"avx512vbmi", 7, 0, kEcx, 1, kZmm},
    {"avx512vbmi2", 7, 0, kEcx, 6, kZmm},
    {"avx512vnni", 7, 0, kEcx, 11, kZmm},
    {"avx512bitalg", 7, 0, kEcx, 12, kZmm},
    {"avx512vpopcntdq", 7, 0, kEcx, 14, kZmm},
    {"avx512fp16", 7, 0, kEdx, 23, kZmm},
    {"avx512bf16", 7, 1, kEax, 5, kZmm},
    {"avx10.1", 7, 1, kEdx, 19, kZmm},
    {"avx10.2", 0x24, 0, kEbx, 2, kZmm},
    {"egpr", 7, 1, kEdx, 21, kApx},
};

/// Linux's AT_HWCAP and AT_HWCAP2.
static constexpr int64_t kFirst = 16, kSecond = 26;

static constexpr Feature kAArch64[] = {
    {"lse", kFirst, 0, 0, 8, 0},      {"fullfp16", kFirst, 0, 0, 9, 0},
    {"rdm", kFirst, 0, 0, 12, 0},     {"complxnum", kFirst, 0, 0, 14, 0},
    {"rcpc", kFirst, 0, 0, 15, 0},    {"sha3", kFirst, 0, 0, 17, 0},
    {"dotprod", kFirst, 0, 0, 20, 0}, {"sve", kFirst, 0, 0, 22, 0},
    {"fp16fml", kFirst, 0, 0, 23, 0}, {"rcpc-immo", kFirst, 0, 0, 26, 0},
    {"sve2", kSecond, 0, 0, 1, 0},    {"i8mm", kSecond, 0, 0, 13, 0},
    {"bf16", kSecond, 0, 0, 14, 0},   {"cssc", kSecond, 0, 0, 34, 0},
    {"sve2p1", kSecond, 0, 0, 36, 0}, {"mops", kSecond, 0, 0, 43, 0},
};

SmallVector<Feature, 0> tir::getUsableFeatures(const Cpu &cpu) {
  std::unique_ptr<llvm::TargetMachine> machine = cpu.createTargetMachine();
  const llvm::Triple &triple = machine->getTargetTriple();
  ArrayRef<Feature> all = triple.isX86()       ? ArrayRef(kX86)
                          : triple.isAArch64() ? ArrayRef(kAArch64)
                                               : ArrayRef<Feature>();
  return llvm::filter_to_vector<0>(all, [&](const Feature &feature) {
    return machine->getMCSubtargetInfo()->checkFeatures(std::string("+") +
                                                        feature.name);
  });
}
