// RUN: tir-opt %s --tir-place-buffers --tir-compact-buffers | FileCheck %s

// Tiles overlap, but each iteration writes all that it reads.
// CHECK-LABEL: @private_tile(
// CHECK-NEXT: tir.for parallel %i in 10 {
// CHECK-NEXT: %T = tir.alloc_buffer "T" : memref<6xf32>
// CHECK: tir.store %{{.*}}, %T[%j]
// CHECK: tir.load %T[5]
func.func @private_tile(%Y: memref<10xf32>, %x: f32) {
  %T = tir.alloc_buffer "T" : memref<42xf32>
  tir.for parallel %i in 10 {
    tir.for %j in 6 {
      tir.store %x, %T[%i * 4 + %j] : memref<42xf32>
    }
    %t = tir.load %T[%i * 4 + 5] : memref<42xf32>
    tir.store %t, %Y[%i] : memref<10xf32>
  }
  return
}

// CHECK-LABEL: @carried(
// CHECK-NEXT: %T = tir.alloc_buffer "T" : memref<100001xf32>
func.func @carried(%x: f32) {
  %T = tir.alloc_buffer "T" : memref<100001xf32>
  tir.for %i in 100000 {
    %t = tir.load %T[%i] : memref<100001xf32>
    tir.store %t, %T[%i + 1] : memref<100001xf32>
  }
  return
}
