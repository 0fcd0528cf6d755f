// Stock mlir-opt gets the dialect, the transform ops and the pipelines.

// DEFINE: %{opt} = %preload mlir-opt --load-dialect-plugin=%plugin --load-pass-plugin=%plugin
// DEFINE: %{all} = --pass-pipeline='builtin.module(tir-to-llvm-pipeline)'
// RUN: %{opt} %s --pass-pipeline='builtin.module(transform-interpreter)' | FileCheck %s
// RUN: %{opt} %s %{all} | mlir-runner -e main --entry-point-result=f32 | FileCheck %s --check-prefix=SUM
// RUN: %{opt} %examples/layer.mlir %{all} > %t
// RUN: tir-opt %examples/layer.mlir %{all} | diff - %t

// CHECK: tir.for %{{.*}} in 3 {
// CHECK-NEXT: tir.for %{{.*}} in 4 {
// SUM: 2.000000e+01
module attributes {transform.with_named_sequence} {
  func.func @main() -> f32 {
    %zero = arith.constant 0.0 : f32
    %two = arith.constant 2.0 : f32
    %S = tir.alloc_buffer "S" : memref<f32>
    tir.store %zero, %S[] : memref<f32>
    tir.for %k in 10 {
      tir.block "S" (reduce %vk in 10 = %k) {
        %old = tir.load %S[] : memref<f32>
        %new = arith.addf %old, %two : f32
        tir.store %new, %S[] : memref<f32>
      }
    }
    %sum = tir.load %S[] : memref<f32>
    return %sum : f32
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %S = transform.tir.get_block "S" in %root
    %k = transform.tir.get_loops %S
    %k0, %k1 = transform.tir.split %k by [?, 4]
    transform.yield
  }
}
