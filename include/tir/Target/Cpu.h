//===- Cpu.h - The CPU that code is made for --------------------*- C++ -*-===//

#ifndef TIR_TARGET_CPU_H
#define TIR_TARGET_CPU_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace mlir::tir {

/// The one description of the target that schedules and lowering read.
struct Cpu {
  /// The module attributes that name the CPU and the system.
  static constexpr StringLiteral kAttrName = "tir.cpu";
  static constexpr StringLiteral kTripleAttrName = "tir.triple";
  /// The name of the CPU that runs the compiler.
  static constexpr StringLiteral kNative = "native";

  /// A CPU by LLVM's name for it. With no `triple`, it is of the host's
  /// architecture, or else of x86-64 or AArch64. With no `name`, it is the
  /// native one, or if there is a `triple`, the least of that.
  static llvm::Expected<Cpu> get(StringRef name, StringRef triple = {});
  /// The CPU that `op` or a module around it names, or else the native one.
  /// Reports an error at `op` if the name is unknown.
  static FailureOr<Cpu> of(Operation *op);

  std::unique_ptr<llvm::TargetMachine> createTargetMachine() const;
  bool hasHostArchitecture() const;

  /// Instruction sets that code for this CPU may use, and that the host lacks.
  std::vector<std::string> getFeaturesMissingOnHost() const;

  std::string triple, name;
  /// As LLVM spells them: "+avx2,+fma".
  std::string features;
  unsigned vectorBits = 0, vectorRegisters = 0;
  bool hasFusedMultiplyAdd = true, isNative = false;
  /// Those of the host for the native CPU, and modest ones for any other.
  int64_t cores = 4, l1Bytes = 32 << 10, l2Bytes = 512 << 10;
};

/// The threads that a parallel loop gets on this machine, unless it is told
/// otherwise: `OMP_NUM_THREADS`, or else the cores that the process may use.
unsigned getDefaultThreads();

} // namespace mlir::tir

#endif // TIR_TARGET_CPU_H
