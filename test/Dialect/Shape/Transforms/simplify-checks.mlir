// RUN: tir-opt %s --tir-simplify-checks | FileCheck %s

// CHECK-LABEL: @implied(
// CHECK: tir.check %{{.*}}, "less"
// CHECK-NOT: tir.check
func.func @implied(%m: index, %n: index) {
  %less = arith.cmpi slt, %m, %n : index
  tir.check %less, "less"
  %differ = arith.cmpi ne, %m, %n : index
  tir.check %differ, "differ"
  return
}

// CHECK-LABEL: @equal(
// CHECK-SAME: %[[M:[^:]*]]: index,
// CHECK: tir.check
// CHECK: memref.alloc(%[[M]])
func.func @equal(%m: index, %n: index) -> memref<?xf32> {
  %same = arith.cmpi eq, %m, %n : index
  tir.check %same, "same"
  %Y = memref.alloc(%n) : memref<?xf32>
  return %Y : memref<?xf32>
}
