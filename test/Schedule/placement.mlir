// RUN: tir-opt %s --tir-apply-schedule | FileCheck %s

// A tile of 4 reads 6, and the last one reads fewer.
// CHECK-LABEL: @compute_at(
// CHECK-NEXT: tir.alloc_buffer
// CHECK-NEXT: tir.for %i_0 in 3 {
// CHECK-NEXT: tir.for %ax0 in 6 {
// CHECK-NEXT: tir.block "copy" (spatial %v in 12 = %i_0 * 4 + %ax0) where (%i_0 * 4 + %ax0 < 12)
// CHECK: tir.for %i_1 in 4 {
// CHECK-NEXT: tir.block "blur"
func.func @compute_at(%X: memref<12xf32>, %Y: memref<10xf32>) {
  %T = tir.alloc_buffer "T" : memref<12xf32>
  tir.for %i in 12 {
    tir.block "copy" (spatial %v in 12 = %i) {
      %x = tir.load %X[%v] : memref<12xf32>
      tir.store %x, %T[%v] : memref<12xf32>
    }
  }
  tir.for %i in 10 {
    tir.block "blur" (spatial %v in 10 = %i) {
      %a = tir.load %T[%v] : memref<12xf32>
      %b = tir.load %T[%v + 2] : memref<12xf32>
      %sum = arith.addf %a, %b : f32
      tir.store %sum, %Y[%v] : memref<10xf32>
    }
  }
  return
}

// Under a reduce loop, the consumer waits for the last iteration.
// CHECK-LABEL: @reverse_compute_at(
// CHECK: tir.for %c in 6 {
// CHECK-NEXT: tir.block "sum"
// CHECK: tir.for %ax0 in 1 {
// CHECK-NEXT: tir.block "out" (spatial %v in 4 = %r + %ax0) where (%c == 5)
func.func @reverse_compute_at(%X: memref<4x6xi32>, %Y: memref<4xi32>, %zero: i32) {
  %S = tir.alloc_buffer "S" : memref<4xi32>
  tir.for %r in 4 {
    tir.for %c in 6 {
      tir.block "sum" (spatial %vr in 4 = %r, reduce %vc in 6 = %c) {
        tir.init {
          tir.store %zero, %S[%vr] : memref<4xi32>
        }
        %s = tir.load %S[%vr] : memref<4xi32>
        %x = tir.load %X[%vr, %vc] : memref<4x6xi32>
        %t = arith.addi %s, %x : i32
        tir.store %t, %S[%vr] : memref<4xi32>
      }
    }
  }
  tir.for %r in 4 {
    tir.block "out" (spatial %v in 4 = %r) {
      %s = tir.load %S[%v] : memref<4xi32>
      tir.store %s, %Y[%v] : memref<4xi32>
    }
  }
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %blur = transform.tir.get_block "blur" in %root
    %i = transform.tir.get_loops %blur
    %i0, %i1 = transform.tir.split %i by [?, 4]
    %copy = transform.tir.get_block "copy" in %root
    transform.tir.compute_at %copy at %i0

    %out = transform.tir.get_block "out" in %root
    %c = transform.tir.get_loop "c" in %root
    transform.tir.reverse_compute_at %out at %c preserve_unit_loops
    transform.yield
  }
}
