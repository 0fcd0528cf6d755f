// RUN: tir-opt %s --tir-set-target=chip=sm_90 --tir-embed-kernels \
// RUN:   | FileCheck %s --implicit-check-not=gpu.module

// CHECK-DAG: .target sm_90{{.*}}.visible .entry kernel(
// CHECK-DAG: llvm.call @tirCudaUnload(
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @kernel(%x: f32) attributes {gpu.kernel, nvvm.kernel} {
      llvm.return
    }
  }
}
