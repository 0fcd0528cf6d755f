// RUN: tir-opt %s --tir-place-buffers | FileCheck %s

// CHECK-LABEL: @private(
// CHECK-NEXT: tir.for parallel
// CHECK-NEXT: tir.alloc_buffer "T"
func.func @private(%Y: memref<8xf32>, %x: f32) {
  %T = tir.alloc_buffer "T" : memref<f32>
  tir.for parallel %i in 8 {
    tir.store %x, %T[] : memref<f32>
    %t = tir.load %T[] : memref<f32>
    tir.store %t, %Y[%i] : memref<8xf32>
  }
  return
}

// Each iteration reads what the one before it wrote.
// CHECK-LABEL: @carried(
// CHECK-NEXT: tir.alloc_buffer "T"
// CHECK-NEXT: tir.for
func.func @carried(%Y: memref<8xf32>, %x: f32) {
  %T = tir.alloc_buffer "T" : memref<f32>
  tir.for %i in 8 {
    %t = tir.load %T[] : memref<f32>
    tir.store %t, %Y[%i] : memref<8xf32>
    tir.store %x, %T[] : memref<f32>
  }
  return
}
