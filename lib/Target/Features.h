//===- Features.h - Instruction sets that code may use ----------*- C++ -*-===//

#ifndef TIR_LIB_TARGET_FEATURES_H
#define TIR_LIB_TARGET_FEATURES_H

#include "Runtime/Library/Tables.h"
#include "tir/Target/Cpu.h"

namespace mlir::tir {

/// The instruction sets of `cpu` that LLVM may choose by itself. It emits no
/// system or transactional instructions, and virtual machines often hide those.
SmallVector<tir_runtime::Feature, 0> getUsableFeatures(const Cpu &cpu);

} // namespace mlir::tir

#endif // TIR_LIB_TARGET_FEATURES_H
