//===- SetTarget.cpp - Naming the target ----------------------------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Cpu.h"
#include "tir/Target/Gpu.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SETTARGETPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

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
    if (failed(Cpu::of(getOperation())) || failed(Gpu::of(getOperation())))
      signalPassFailure();
  }
};
} // namespace
