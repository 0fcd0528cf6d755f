// RUN: tir-opt %s --tir-poison-buffers | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: tir-opt %s --tir-poison-buffers=only-unproved | FileCheck %s --check-prefixes=CHECK,UNPROVED

// CHECK-LABEL: @unwritten(
// CHECK: tir.for %poison in 4 {
// CHECK-NEXT: %[[NAN:.*]] = arith.constant 0x7FC00000 : f32
// CHECK-NEXT: tir.store %[[NAN]], %T[%poison]
func.func @unwritten() -> f32 {
  %T = tir.alloc_buffer "T" : memref<4xf32>
  %t = tir.load %T[1] : memref<4xf32>
  return %t : f32
}

// CHECK-LABEL: @written(
// ALL: arith.constant -91 : i8
// UNPROVED-NOT: %poison
func.func @written(%x: i8) -> i8 {
  %T = tir.alloc_buffer "T" : memref<4xi8>
  tir.store %x, %T[1] : memref<4xi8>
  %t = tir.load %T[1] : memref<4xi8>
  return %t : i8
}
