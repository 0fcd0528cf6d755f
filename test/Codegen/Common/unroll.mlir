// RUN: tir-opt %s --tir-unroll | FileCheck %s --implicit-check-not=tir.if

// The guard is decided in each copy.
// CHECK-LABEL: @guarded(
// CHECK-NEXT: tir.for %i in 4 {
// CHECK-NEXT: tir.store %{{.*}}[%i, 0]
// CHECK-NEXT: tir.store %{{.*}}[%i, 1]
// CHECK-NEXT: }
func.func @guarded(%X: memref<4x3xf32>, %x: f32) {
  tir.for %i in 4 {
    tir.for unrolled %j in 3 {
      tir.if (%j < 2) { tir.store %x, %X[%i, %j] : memref<4x3xf32> }
    }
  }
  return
}
