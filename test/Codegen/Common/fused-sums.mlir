// RUN: tir-opt %s --tir-vectorize | FileCheck %s

// CHECK-LABEL: @reduction(
// CHECK: vector.fma
func.func @reduction(%A: memref<4x8xf32>, %S: memref<8xf32>) {
  tir.for %k in 4 {
    tir.for vectorized %j in 8 {
      %a = tir.load %A[%k, %j] : memref<4x8xf32>
      %s = tir.load %S[%j] : memref<8xf32>
      %square = arith.mulf %a, %a : f32
      %sum = arith.addf %s, %square : f32
      tir.store %sum, %S[%j] : memref<8xf32>
    }
  }
  return
}

// CHECK-LABEL: @map_in_place(
// CHECK-NOT: vector.fma
func.func @map_in_place(%A: memref<4x8xf32>, %S: memref<4x8xf32>) {
  tir.for %i in 4 {
    tir.for vectorized %j in 8 {
      %a = tir.load %A[%i, %j] : memref<4x8xf32>
      %s = tir.load %S[%i, %j] : memref<4x8xf32>
      %square = arith.mulf %a, %a : f32
      %sum = arith.addf %s, %square : f32
      tir.store %sum, %S[%i, %j] : memref<4x8xf32>
    }
  }
  return
}

// Each step's result is seen, so this is a series of maps.
// CHECK-LABEL: @time_steps(
// CHECK-NOT: vector.fma
func.func @time_steps(%X: memref<8xf32>, %dt: f32) {
  tir.for %t in 4 {
    tir.for vectorized %j in 8 {
      %x = tir.load %X[%j] : memref<8xf32>
      %again = tir.load %X[%j] : memref<8xf32>
      %step = arith.mulf %again, %dt : f32
      %next = arith.addf %x, %step : f32
      tir.store %next, %X[%j] : memref<8xf32>
    }
  }
  return
}
