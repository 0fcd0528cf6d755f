// RUN: tir-opt %s --tir-check-accesses=only-unproved --tir-lower-blocks --cse | FileCheck %s
// RUN: tir-opt %s --tir-check-accesses=only-unproved --tir-vectorize | FileCheck %s --check-prefix=LANES

// A mark in the input counts for nothing.
// CHECK-LABEL: @marked(
// CHECK: tir.load
// CHECK: tir.check {{.*}}"write to
func.func @marked(%X: memref<8xf32>, %k: index) {
  %x = tir.load %X[3] : memref<8xf32>
  tir.store %x, %X[%k] {tir.in_bounds} : memref<8xf32>
  return
}

// One test comes before the loops, and a search only if that fails.
// CHECK-LABEL: @tiled(
// CHECK: tir.if
// CHECK-NEXT: } else {
// CHECK: tir.check
// CHECK: tir.for parallel
// CHECK-NOT: tir.check
// CHECK: return
func.func @tiled(%X: memref<?xf32>, %n: index, %x: f32) {
  tir.for parallel %i in %n ceildiv 8 {
    tir.for vectorized %j in 8 {
      tir.if (%i * 8 + %j < %n) { tir.store %x, %X[%i * 8 + %j] : memref<?xf32> }
    }
  }
  return
}

// LANES-LABEL: @gather(
// LANES: vector.reduction <maxui>, %{{.*}} : vector<16xi32>
// LANES: scf.if
// LANES: tir.check
// LANES: vector.gather
func.func @gather(%X: memref<100xf32>, %I: memref<16xi32>, %Y: memref<16xf32>) {
  tir.for vectorized %j in 16 {
    %place = tir.load %I[%j] : memref<16xi32>
    %index = arith.index_cast %place : i32 to index
    %x = tir.load %X[%index] : memref<100xf32>
    tir.store %x, %Y[%j] : memref<16xf32>
  }
  return
}
