// RUN: tir-opt %s --tir-emulate-kernels \
// RUN:   | FileCheck %s --implicit-check-not=gpu.module --implicit-check-not=nvvm.barrier

// CHECK: llvm.call @tirEmulatorSyncBlock(
// CHECK: llvm.call @expf(
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @__nv_expf(f32) -> f32

    llvm.func @kernel(%x: f32) attributes {gpu.kernel, nvvm.kernel} {
      nvvm.barrier0
      %y = llvm.call @__nv_expf(%x) : (f32) -> f32
      llvm.return
    }
  }
}
