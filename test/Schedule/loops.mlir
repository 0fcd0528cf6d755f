// RUN: tir-opt %s --tir-apply-schedule | FileCheck %s
// Upstream's interpreter runs the same ops.
// RUN: tir-opt %s --transform-interpreter | FileCheck %s

// CHECK-LABEL: @split(
// CHECK-NEXT: tir.for %i_0 in 2 {
// CHECK-NEXT: tir.for %i_1 in 2 {
// CHECK-NEXT: tir.for %i_2 in 3 {
// CHECK-NEXT: tir.block "split" (spatial %v in 10 = %i_0 * 6 + %i_1 * 3 + %i_2) where (%i_0 * 6 + %i_1 * 3 + %i_2 < 10)
func.func @split(%X: memref<10xf32>, %x: f32) {
  tir.for %i in 10 {
    tir.block "split" (spatial %v in 10 = %i) {
      tir.store %x, %X[%v] : memref<10xf32>
    }
  }
  return
}

// With no block to hold it, the guard is a branch.
// CHECK-LABEL: @split_bare(
// CHECK-SAME: %[[N:[^ ]*]]: index
// CHECK-NEXT: tir.for %bare_0 in (%[[N]] + 3) floordiv 4 {
// CHECK-NEXT: tir.for vectorized %bare_1 in 4 {
// CHECK-NEXT: tir.if (%bare_0 * 4 + %bare_1 < %[[N]]) {
// CHECK-NEXT: %[[VALUE:.*]] = tir.index %bare_0 * 4 + %bare_1
// CHECK-NEXT: tir.store %[[VALUE]], %{{.*}}[%bare_0 * 4 + %bare_1]
func.func @split_bare(%X: memref<?xindex>, %n: index) {
  tir.for %bare in %n {
    tir.store %bare, %X[%bare] : memref<?xindex>
  }
  return
}

// CHECK-LABEL: @fuse(
// CHECK-NEXT: tir.for parallel %i_j_fused in 4294967296 {
// CHECK-NEXT: (spatial %vi in 65536 = %i_j_fused floordiv 65536, spatial %vj in 65536 = %i_j_fused mod 65536) {
func.func @fuse(%X: memref<65536x65536xi8>, %x: i8) {
  tir.for %i in 65536 {
    tir.for %j in 65536 {
      tir.block "fuse" (spatial %vi in 65536 = %i, spatial %vj in 65536 = %j) {
        tir.store %x, %X[%vi, %vj] : memref<65536x65536xi8>
      }
    }
  }
  return
}

// Loop j stays in its place, and kinds go with their loops.
// CHECK-LABEL: @reorder(
// CHECK-NEXT: tir.for unrolled %k in 4 {
// CHECK-NEXT: tir.for %j in 3 {
// CHECK-NEXT: tir.for %i in 2 {
// CHECK-NEXT: tir.block "reorder"
func.func @reorder(%X: memref<2x3x4xf32>, %x: f32) {
  tir.for %i in 2 {
    tir.for %j in 3 {
      tir.for %k in 4 {
        tir.block "reorder" () {
          tir.store %x, %X[%i, %j, %k] : memref<2x3x4xf32>
        }
      }
    }
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %split = transform.tir.get_block "split" in %root
    %i = transform.tir.get_loops %split
    %three = transform.param.constant 3 : i64 -> !transform.param<i64>
    %parts:3 = transform.tir.split %i by [2, ?, %three]

    %bare = transform.tir.get_loop "bare" in %root function "split_bare"
    %halves:2 = transform.tir.split %bare by [?, 4]
    transform.tir.vectorize %halves#1

    %fuse = transform.tir.get_block "fuse" in %root
    %pair:2 = transform.tir.get_loops %fuse
    %fused = transform.tir.fuse %pair#0, %pair#1
    transform.tir.parallel %fused

    %reorder = transform.tir.get_block "reorder" in %root
    %loops:3 = transform.tir.get_loops %reorder
    transform.tir.unroll %loops#2
    transform.tir.reorder %loops#2, %loops#0
    transform.yield
  }
}
