// RUN: tir-opt %s | tir-opt | FileCheck %s
// RUN: tir-opt %s --mlir-print-op-generic | tir-opt | FileCheck %s
// RUN: tir-opt %s --emit-bytecode | tir-opt | FileCheck %s

// CHECK-LABEL: @loops(
// CHECK-SAME: %[[N:.*]]: index
func.func @loops(%n: index) {
  // CHECK: tir.for parallel %row in (%[[N]] + 7) floordiv 8 {
  tir.for parallel %row in %n ceildiv 8 {
    // CHECK: tir.for unrolled %j_0 in 2 {
    tir.for unrolled %j_0 in 2 {
      // A name survives where the printer has to change the value's.
      // CHECK: tir.for vectorized %{{.*}} named "row" in 4 {
      // CHECK: } {note = 1 : i64}
      tir.for vectorized %other named "row" in 4 {
      } {note = 1}
    }
    // CHECK: tir.for %triangle in %row + 1 {
    tir.for serial %triangle in %row + 1 {
    }
  }
  return
}

// CHECK-LABEL: @expressions(
// CHECK-SAME: %[[A:.*]]: index, %[[B:.*]]: index
func.func @expressions(%a: index, %b: index) {
  // CHECK: tir.index %[[A]] * 3 - %[[B]] * 3 - 1
  %0 = tir.index (%a - %b) * 3 - 1
  // CHECK: tir.index -(%[[A]] floordiv 2)
  %1 = tir.index -(%a floordiv 2)
  // CHECK: tir.index (-%[[A]]) floordiv 2
  %2 = tir.index -%a floordiv 2
  // CHECK: tir.index (%[[A]] mod %[[B]]) * 4
  %3 = tir.index %a mod %b * 4
  // CHECK: tir.index -4
  %4 = tir.index -7 floordiv 2
  // CHECK: tir.if (%[[A]] < %[[B]], %[[A]] < 4, %[[A]] >= 3, %[[A]] == %[[B]] + 1) {
  // CHECK: } else {
  tir.if (%b > %a, %a <= 3, %a > 2, %a == %b + 1) {
  } else {
  }
  return
}

// CHECK-LABEL: @blocks(
// CHECK-SAME: %[[X:.*]]: memref<10x?xbf16>, %[[N:.*]]: index, %[[OK:.*]]: i1
func.func @blocks(%X: memref<10x?xbf16>, %n: index, %ok: i1) {
  // CHECK: %S = tir.alloc_buffer "S" : memref<10xbf16>
  %S = tir.alloc_buffer "S" : memref<10xbf16>
  // CHECK: %T = tir.alloc_buffer "T" local (%[[N]]) : memref<?xi1>
  %T = tir.alloc_buffer "T" local (%n) : memref<?xi1>
  // CHECK: tir.check %[[OK]], "n is {}" (%[[N]] : index)
  tir.check %ok, "n is {}" (%n : index)
  tir.for %i in 3 {
    // CHECK: tir.block "outer" (spatial %vo in 3 = %i) {
    tir.block "outer" (spatial %vo in 3 = %i) {
      tir.for %j in 4 {
        tir.for %k in %n {
          // CHECK: tir.block "inner" (spatial %v in 10 = %vo * 4 + %j, reduce %vk in %[[N]] = %k) where (%vo * 4 + %j < 10) {
          // CHECK: tir.init {
          tir.block "inner" (spatial %v in 10 = %vo * 4 + %j, reduce %vk in %n = %k)
              where (%vo * 4 + %j < 10) {
            tir.init {
            }
            // CHECK: %[[VALUE:.*]] = tir.load %[[X]][%v, %vk] : memref<10x?xbf16>
            // CHECK: tir.store %[[VALUE]], %S[%v] : memref<10xbf16>
            %x = tir.load %X[%v, %vk] : memref<10x?xbf16>
            tir.store %x, %S[%v] : memref<10xbf16>
          }
        }
      }
    }
  }
  return
}
