// RUN: tir-opt %s --tir-stage-transposes | FileCheck %s

// CHECK-LABEL: @transpose(
// CHECK: vector.shuffle
!tile = memref<8x8xf32>
func.func @transpose(%X: !tile, %Y: !tile) {
  tir.for unrolled %i in 8 {
    tir.for vectorized %j in 8 {
      %x = tir.load %X[%j, %i] : !tile
      tir.store %x, %Y[%i, %j] : !tile
    }
  }
  return
}

// CHECK-LABEL: @copy(
// CHECK-NOT: vector.
func.func @copy(%X: !tile, %Y: !tile) {
  tir.for unrolled %i in 8 {
    tir.for vectorized %j in 8 {
      %x = tir.load %X[%i, %j] : !tile
      tir.store %x, %Y[%i, %j] : !tile
    }
  }
  return
}
