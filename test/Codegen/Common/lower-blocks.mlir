// RUN: tir-opt %s --tir-lower-blocks | FileCheck %s --implicit-check-not=tir.block

// CHECK-LABEL: @sum(
// CHECK: tir.if (%i * 2 + %j < 7) {
// CHECK-NEXT: tir.if (%k == 0) {
// CHECK-NEXT: tir.store %{{.*}}[%i * 2 + %j]
// CHECK: arith.addf {{.*}} fastmath<contract>
func.func @sum(%S: memref<7xf32>, %x: f32) {
  tir.for %i in 4 {
    tir.for %j in 2 {
      tir.for %k in 5 {
        tir.block "S" (spatial %v in 7 = %i * 2 + %j, reduce %r in 5 = %k) where (%i * 2 + %j < 7) {
          tir.init {
            tir.store %x, %S[%v] : memref<7xf32>
          }
          %old = tir.load %S[%v] : memref<7xf32>
          %square = arith.mulf %x, %x : f32
          %new = arith.addf %old, %square : f32
          tir.store %new, %S[%v] : memref<7xf32>
        }
      }
    }
  }
  return
}

// CHECK-LABEL: @bound_and_asserted(
// CHECK-NEXT: tir.for %i in 4 {
// CHECK-NEXT: tir.check %{{.*}}, "no"
func.func @bound_and_asserted(%ok: i1) {
  tir.for bound "blockIdx.x" %i in 4 {
    cf.assert %ok, "no"
  }
  return
}
