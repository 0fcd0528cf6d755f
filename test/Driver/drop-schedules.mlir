// RUN: tir-opt %s --tir-drop-schedules | FileCheck %s --implicit-check-not=transform.named_sequence

// CHECK: tir.for %{{.*}} in 8 {
// CHECK:   tir.for %{{.*}} in 4 {
func.func @fill(%A: memref<8x4xf32>, %x: f32) {
  tir.for parallel %i in 8 {
    tir.for vectorized %j in 4 {
      tir.store %x, %A[%i, %j] : memref<8x4xf32>
    }
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    transform.yield
  }
}
