// RUN: tir-opt %s --tir-partition-loops --tir-vectorize --canonicalize | FileCheck %s

// CHECK-LABEL: @static_tail(
// CHECK-NOT: tir.if
// CHECK: tir.for %i in 12 {
// CHECK-NOT: tir.if
// CHECK: arith.addf {{.*}} : vector<8xf32>
// CHECK: }
// CHECK-NOT: tir.if
// CHECK: arith.addf {{.*}} : vector<5xf32>
func.func @static_tail(%X: memref<101xf32>) {
  tir.for %i in 13 {
    tir.for vectorized %j in 8 {
      tir.block "B" (spatial %v in 101 = %i * 8 + %j) where (%i * 8 + %j < 101) {
        %x = tir.load %X[%v] : memref<101xf32>
        %square = arith.mulf %x, %x : f32
        %sum = arith.addf %square, %x : f32
        tir.store %sum, %X[%v] : memref<101xf32>
      }
    }
  }
  return
}

// CHECK-LABEL: @dynamic_tail(
// CHECK: tir.for %i in %{{.*}} floordiv 8 {
// CHECK-NOT: {{tir.if|mask}}
// CHECK: vector.store
// CHECK: vector.create_mask
// CHECK: vector.maskedstore
func.func @dynamic_tail(%X: memref<?xf32>, %x: f32) {
  %zero = arith.constant 0 : index
  %n = memref.dim %X, %zero : memref<?xf32>
  tir.for %i in %n ceildiv 8 {
    tir.for vectorized %j in 8 {
      tir.if (%i * 8 + %j < %n) {
        tir.store %x, %X[%i * 8 + %j] : memref<?xf32>
      }
    }
  }
  return
}

// The first iteration is peeled for the init.
// CHECK-LABEL: @init(
// CHECK-NOT: tir.if
// CHECK: tir.for %k in 99 {
// CHECK-NOT: tir.if
// CHECK: return
func.func @init(%S: memref<f32>, %x: f32) {
  tir.for %k in 100 {
    tir.block "B" (reduce %vk in 100 = %k) {
      tir.init {
        tir.store %x, %S[] : memref<f32>
      }
      %s = tir.load %S[] : memref<f32>
      %t = arith.addf %s, %x : f32
      tir.store %t, %S[] : memref<f32>
    }
  }
  return
}

// The long loop tests no row: it has a version for each number of them.
// CHECK-LABEL: @dynamic_rows(
// CHECK: tir.if
// CHECK-NEXT: tir.for %k in 256 {
// CHECK-NEXT: tir.for unrolled %row in 3 {
// CHECK-NOT: tir.if
// CHECK: } else {
// CHECK: tir.for unrolled %row in 2 {
func.func private @dynamic_rows(%X: memref<3x256xf32>, %Y: memref<3xf32>, %rows: index) attributes {tir.kernel = ""} {
  tir.for %k in 256 {
    tir.for unrolled %row in 3 {
      tir.if (%row < %rows) {
        %x = tir.load %X[%row, %k] : memref<3x256xf32>
        %y = tir.load %Y[%row] : memref<3xf32>
        %sum = arith.addf %x, %y : f32
        tir.store %sum, %Y[%row] : memref<3xf32>
      }
    }
  }
  return
}
