// RUN: tir-opt %s --tir-widen-buffers | FileCheck %s

// Only the first is broadcast, and read as nothing but f32.
// CHECK: %[[WIDE:.*]] = tir.alloc_buffer "broadcast" {{.*}}memref<8xf32>
// CHECK: tir.alloc_buffer "lanes" {{.*}}memref<8xf16>
// CHECK: tir.alloc_buffer "returned" {{.*}}memref<8xf16>
// CHECK: %[[EXTENDED:.*]] = arith.extf
// CHECK-NEXT: tir.store %[[EXTENDED]], %[[WIDE]]
// CHECK: %[[FACTOR:.*]] = tir.load %[[WIDE]]
// CHECK: math.fma %[[FACTOR]],
!row = memref<8xf16>
func.func @main(%x: f16, %R: memref<8xf32>) -> f16 {
  %A = tir.alloc_buffer "broadcast" : !row
  %B = tir.alloc_buffer "lanes" : !row
  %C = tir.alloc_buffer "returned" : !row
  tir.for %i in 8 {
    tir.store %x, %A[%i] : !row
    tir.store %x, %B[%i] : !row
    tir.store %x, %C[%i] : !row
  }
  tir.for vectorized %i in 8 {
    %a = tir.load %A[3] : !row
    %b = tir.load %B[%i] : !row
    %c = tir.load %C[3] : !row
    %wideA = arith.extf %a : f16 to f32
    %wideB = arith.extf %b : f16 to f32
    %wideC = arith.extf %c : f16 to f32
    %r = math.fma %wideA, %wideB, %wideC : f32
    tir.store %r, %R[%i] : memref<8xf32>
  }
  %last = tir.load %C[7] : !row
  return %last : f16
}
