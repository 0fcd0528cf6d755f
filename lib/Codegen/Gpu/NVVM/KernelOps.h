//===- KernelOps.h - Ops that upstream lowers badly for a GPU -------------===//

#ifndef TIR_LIB_CODEGEN_GPU_NVVM_KERNELOPS_H
#define TIR_LIB_CODEGEN_GPU_NVVM_KERNELOPS_H

#include "mlir/IR/Operation.h"

namespace mlir::tir {

// These go before and after `--convert-gpu-to-nvvm`, on a `gpu.module`.

void prepareKernelOps(Operation *root);
void finishKernelOps(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_CODEGEN_GPU_NVVM_KERNELOPS_H
