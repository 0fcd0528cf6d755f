// RUN: tir-opt %s --tir-lower-launches | FileCheck %s --implicit-check-not=gpu.launch_func
// RUN: tir-opt %s --tir-lower-launches=emulated | FileCheck %s --check-prefix=EMULATED

module attributes {gpu.container_module} {
  // CHECK-LABEL: func.func @main(
  // CHECK: llvm.call @tirCudaLaunch(
  // CHECK: tir.check
  // EMULATED: llvm.call @tirEmulatorLaunch(
  func.func @main(%n: index, %x: f32) {
    gpu.launch_func @kernels::@kernel blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%x : f32)
    return
  }

  gpu.module @kernels {
    llvm.func @kernel(%x: f32) attributes {gpu.kernel, nvvm.kernel} {
      llvm.return
    }
  }
}
