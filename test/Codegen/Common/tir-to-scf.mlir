// RUN: tir-opt %s --tir-to-scf | FileCheck %s

// CHECK-LABEL: @nested(
// CHECK: scf.parallel (%[[I:.*]]) =
// CHECK: scf.for %[[J:.*]] =
// CHECK: scf.if
// CHECK-NEXT: memref.store %{{.*}}[%[[I]], %[[J]]]
// CHECK: tir.check
func.func @nested(%X: memref<4x8xf32>, %x: f32, %ok: i1) {
  tir.for parallel %i in 4 {
    tir.for parallel %j in 8 {
      tir.if (%j < %i) { tir.store %x, %X[%i, %j] : memref<4x8xf32> }
    }
  }
  tir.check %ok, "no"
  return
}
