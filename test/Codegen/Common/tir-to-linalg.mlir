// RUN: tir-opt %s --tir-to-linalg | FileCheck %s --implicit-check-not=tir.

// CHECK-LABEL: @map(
// CHECK-NOT: scf.for
// CHECK: linalg.generic {{.*}}iterator_types = ["parallel"]
func.func @map(%X: memref<8xf32>, %Y: memref<8xf32>) {
  tir.for %i in 8 {
    tir.block "Y" (spatial %v in 8 = %i) {
      %x = tir.load %X[%v] : memref<8xf32>
      %y = arith.negf %x : f32
      tir.store %y, %Y[%v] : memref<8xf32>
    }
  }
  return
}

// CHECK-LABEL: @scan(
// CHECK-NOT: linalg.generic
// CHECK: scf.for
// CHECK-NOT: linalg.generic
func.func @scan(%X: memref<9xf32>) {
  tir.for %i in 8 {
    tir.block "X" (spatial %v in 8 = %i) {
      %x = tir.load %X[%v] : memref<9xf32>
      tir.store %x, %X[%v + 1] : memref<9xf32>
    }
  }
  return
}
