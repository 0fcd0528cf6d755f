//===- Gpu.h - The GPU that code is made for --------------------*- C++ -*-===//

#ifndef TIR_TARGET_GPU_H
#define TIR_TARGET_GPU_H

#include "mlir/IR/Operation.h"
#include "llvm/Support/Error.h"

#include <array>
#include <string>

namespace mlir::tir {

/// The one description of an NVIDIA GPU that schedules and lowering read.
struct Gpu {
  /// The module attribute that names the chip. A module that has it is for a
  /// GPU.
  static constexpr StringLiteral kAttrName = "tir.chip";
  /// The oldest chip. The driver compiles its PTX for any newer one.
  static constexpr StringLiteral kDefault = "sm_80";

  static constexpr int64_t kWarpSize = 32, kMaxThreads = 1024;
  /// Along x, y and z.
  static constexpr std::array<int64_t, 3> kMaxBlock = {1024, 1024, 64},
                                          kMaxGrid = {(1LL << 31) - 1, 65535,
                                                      65535};
  /// A kernel that needs more gets dynamic shared memory.
  static constexpr int64_t kStaticSharedBytes = 48 << 10;
  /// The widest load or store.
  static constexpr int64_t kAccessBytes = 16;

  /// A chip by its name, such as "sm_90". No name stands for `kDefault`.
  static llvm::Expected<Gpu> get(StringRef chip);
  /// The chip that `op` or a module around it names, or else the default.
  /// Reports an error at `op` if the name is unknown.
  static FailureOr<Gpu> of(Operation *op);

  std::string chip;
  /// As LLVM spells them: "+ptx80".
  std::string features;
  /// The most that one block may have.
  int64_t sharedBytes = 0;
  /// Of a typical card.
  int64_t multiprocessors = 0;
};

} // namespace mlir::tir

#endif // TIR_TARGET_GPU_H
