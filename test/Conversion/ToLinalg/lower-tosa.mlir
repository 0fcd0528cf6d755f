// RUN: tir-opt %s --split-input-file --tir-lower-tosa | FileCheck %s

// Ops of other dialects are not folded, and a block is named after its op.

// CHECK-LABEL: @only_tosa
// CHECK:       linalg.generic {{.*}}tir.name = "tanh"
// CHECK:       shape.rank
// CHECK:       arith.addi
func.func @only_tosa(%x: tensor<4xf32>, %i: i32) -> (tensor<4xf32>, !shape.size, i32) {
  %y = tosa.tanh %x : (tensor<4xf32>) -> tensor<4xf32>
  %shape = shape.const_shape [2, 3] : !shape.shape
  %rank = shape.rank %shape : !shape.shape -> !shape.size
  %zero = arith.constant 0 : i32
  %same = arith.addi %i, %zero : i32
  return %y, %rank, %same : tensor<4xf32>, !shape.size, i32
}

// -----

// Only sizes of different origins can need a broadcast.

!t = tensor<?x4xf32>
// CHECK-LABEL: @residual
// CHECK-NOT:   scf.if
// CHECK:       arith.addf
// CHECK:       scf.if
// CHECK:       arith.subf
func.func @residual(%x: !t, %other: !t) -> !t {
  %y = tosa.exp %x : (!t) -> !t
  %z = tosa.add %x, %y : (!t, !t) -> !t
  %w = tosa.sub %z, %other : (!t, !t) -> !t
  return %w : !t
}
