// RUN: tir-opt %s --tir-add-entry-points | FileCheck %s

// CHECK-LABEL: func.func @copy(
// CHECK-SAME: tir.noalias
// CHECK: func.func {{.*}}tir.entry_point
// CHECK: tir.check {{.*}}overlap
// CHECK: call @copy(
func.func @copy(%X: memref<f32>, %Y: memref<f32>) {
  %x = tir.load %X[] : memref<f32>
  tir.store %x, %Y[] : memref<f32>
  return
}

// CHECK-NOT: tir.entry_point
func.func private @hidden() {
  return
}
