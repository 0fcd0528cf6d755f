// RUN: tir-opt %s --tir-vectorize | FileCheck %s

// CHECK-LABEL: @consecutive(
// CHECK-NOT: tir.for
// CHECK: %[[X:.*]] = vector.load {{.*}} vector<8xf32>
// CHECK: %[[Y:.*]] = arith.negf %[[X]] : vector<8xf32>
// CHECK: vector.store %[[Y]]
func.func @consecutive(%X: memref<8xf32>, %Y: memref<8xf32>) {
  tir.for vectorized %i in 8 {
    %x = tir.load %X[%i] : memref<8xf32>
    %y = arith.negf %x : f32
    tir.store %y, %Y[%i] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: @columns(
// CHECK: %[[X:.*]] = vector.gather
// CHECK: vector.scatter {{.*}}, %[[X]] :
func.func @columns(%X: memref<8x8xf32>, %Y: memref<8x8xf32>) {
  tir.for vectorized %i in 8 {
    %x = tir.load %X[%i, 0] : memref<8x8xf32>
    tir.store %x, %Y[%i, 1] : memref<8x8xf32>
  }
  return
}

// CHECK-LABEL: @guarded(
// CHECK: vector.create_mask
// CHECK: vector.maskedstore
func.func @guarded(%Y: memref<8xf32>, %n: index, %x: f32) {
  tir.for vectorized %i in 8 {
    tir.if (%i < %n) { tir.store %x, %Y[%i] : memref<8xf32> }
  }
  return
}

// CHECK-LABEL: @panels(
// CHECK-NOT: vector.gather
// CHECK-COUNT-2: vector.load {{.*}} : memref<2x5x4xf32>, vector<4xf32>
// CHECK: vector.store {{.*}} vector<8xf32>
func.func @panels(%P: memref<2x5x4xf32>, %Y: memref<8xf32>, %k: index) {
  tir.for vectorized %n in 8 {
    %x = tir.load %P[%n floordiv 4, %k, %n mod 4] : memref<2x5x4xf32>
    tir.store %x, %Y[%n] : memref<8xf32>
  }
  return
}
