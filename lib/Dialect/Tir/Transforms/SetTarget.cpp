//===- SetTarget.cpp - Naming the CPU -------------------------------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Target/Cpu.h"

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
    if (failed(Cpu::of(getOperation())))
      signalPassFailure();
  }
};
} // namespace
