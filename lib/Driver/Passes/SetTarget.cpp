//===- SetTarget.cpp - Naming the target ----------------------------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Codegen/Gpu/Memory/BufferUses.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Cpu.h"
#include "tir/Target/Gpu.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SETTARGETPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The first op that makes a buffer in an address space of the gpu dialect.
static Operation *findGpuMemory(ModuleOp module) {
  auto isOnGpu = [](Type type) {
    auto buffer = dyn_cast<BaseMemRefType>(type);
    return buffer &&
           isa_and_nonnull<gpu::AddressSpaceAttr>(buffer.getMemorySpace());
  };
  Operation *found = nullptr;
  module.walk([&](Operation *op) {
    found = llvm::any_of(op->getResultTypes(), isOnGpu) ? op : nullptr;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

static LogicalResult checkNeedsNoGpu(ModuleOp module) {
  Operation *op = findGpuOp(module);
  if (!op)
    op = findGpuMemory(module);
  if (!op)
    return success();
  return emitError(op->getLoc())
         << "'" << op->getName()
         << "' needs a GPU, and the target is the CPU; use --target cuda, or "
            "--target cuda-emu on a machine that has none";
}

namespace {
struct SetTarget : tir::impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (!cpu.empty())
      getOperation()->setAttr(Cpu::kAttrName,
                              StringAttr::get(&getContext(), cpu));
    if (!triple.empty())
      getOperation()->setAttr(Cpu::kTripleAttrName,
                              StringAttr::get(&getContext(), triple));
    if (chip == "none")
      getOperation()->removeAttr(Gpu::kAttrName);
    else if (chip == "any" ? !getOperation()->hasAttr(Gpu::kAttrName)
                           : !chip.empty())
      getOperation()->setAttr(
          Gpu::kAttrName,
          StringAttr::get(&getContext(), chip == "any"
                                             ? StringRef(Gpu::kDefault)
                                             : StringRef(chip)));
    if (failed(Cpu::of(getOperation())) || failed(Gpu::of(getOperation())) ||
        (chip == "none" && failed(checkNeedsNoGpu(getOperation()))))
      signalPassFailure();
  }
};
} // namespace
