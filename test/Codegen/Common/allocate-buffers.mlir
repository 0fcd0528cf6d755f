// RUN: tir-opt %s --tir-allocate-buffers | FileCheck %s

// CHECK-LABEL: @small(
// CHECK-NEXT: memref.alloca() {{.*}} memref<6xf32>
// CHECK-NEXT: tir.for
func.func @small(%x: f32) {
  tir.for %i in 10 {
    %T = tir.alloc_buffer "T" : memref<6xf32>
    tir.store %x, %T[0] : memref<6xf32>
  }
  return
}

// A large one is on the heap from its first use to its last.
// CHECK-LABEL: @large(
// CHECK-NEXT: tir.store
// CHECK: %[[T:.*]] = memref.alloc()
// CHECK: tir.check %{{.*}}, "cannot allocate buffer T of shape [{}]: there is no memory for {} bytes"
// CHECK: tir.store %{{.*}}, %[[T]][0]
// CHECK-NEXT: memref.dealloc %[[T]]
// CHECK-NEXT: tir.store
func.func @large(%Y: memref<f32>, %x: f32) {
  %T = tir.alloc_buffer "T" : memref<100000xf32>
  tir.store %x, %Y[] : memref<f32>
  tir.store %x, %T[0] : memref<100000xf32>
  tir.store %x, %Y[] : memref<f32>
  return
}
