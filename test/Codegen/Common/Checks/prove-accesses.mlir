// RUN: tir-opt %s --tir-prove-accesses | FileCheck %s
// RUN: tir-opt %s --tir-prove-accesses=check-extents | FileCheck %s --check-prefix=EXTENTS

// A mark in the input counts for nothing.
// CHECK-LABEL: @marked(
// CHECK: tir.load %{{.*}}[3] {tir.in_bounds}
// CHECK-NOT: tir.in_bounds
// CHECK: return
func.func @marked(%X: memref<8xf32>, %k: index) {
  %x = tir.load %X[3] : memref<8xf32>
  tir.store %x, %X[%k] {tir.in_bounds} : memref<8xf32>
  return
}

// CHECK-LABEL: @any_extent(
// CHECK-NOT: tir.in_bounds
// EXTENTS-LABEL: @any_extent(
// EXTENTS: tir.check %{{.*}}, "dimension 0 of X has the size {}, and the function would use the index {}"
// EXTENTS-NEXT: tir.for
func.func @any_extent(%X: memref<8xf32>, %n: index, %x: f32) {
  tir.for %i in %n {
    tir.store %x, %X[%i] : memref<8xf32>
  }
  return
}
