// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-lower-intrinsics | FileCheck %s

// CHECK-LABEL: @matches(
// CHECK-NOT: tir.for
// CHECK: vector.contract
!tile = memref<2x2xf32>
func.func @matches(%A: !tile, %B: !tile, %C: !tile) {
  tir.for %i in 2 {
    tir.for %j in 2 {
      tir.for %k in 2 {
        %a = tir.load %A[%i, %k] : !tile
        %b = tir.load %B[%k, %j] : !tile
        %c = tir.load %C[%i, %j] : !tile
        %product = arith.mulf %a, %b : f32
        %sum = arith.addf %c, %product : f32
        tir.store %sum, %C[%i, %j] : !tile
      }
    }
  } {tir.annotations = {tensor_intrin = "contract_2x2x2_f32"}}
  return
}

// -----

// CHECK-LABEL: @differs(
// CHECK-NEXT: tir.for
func.func @differs(%C: memref<2xf32>, %x: f32) {
  // expected-warning @below {{so it stays as loops}}
  tir.for %i in 2 {
    tir.store %x, %C[%i] : memref<2xf32>
  } {tir.annotations = {tensor_intrin = "contract_2x2x2_f32"}}
  return
}
