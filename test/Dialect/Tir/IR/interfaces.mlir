// RUN: tir-opt %s --inline --sccp --loop-invariant-code-motion --cse --canonicalize | FileCheck %s
// RUN: tir-opt %s --pass-pipeline='builtin.module(func.func(affine-simplify-min-max))' \
// RUN:   | FileCheck %s --check-prefix=BOUNDS

// CHECK-LABEL: @constants_fold_and_dead_loops_go(
// CHECK-NEXT: tir.for %i in 8 {
// CHECK-NEXT: tir.store %{{.*}}, %{{.*}}[%i + 8]
// CHECK-NEXT: }
// CHECK-NEXT: return
func.func @constants_fold_and_dead_loops_go(%X: memref<16xf32>, %x: f32) {
  %n = arith.constant 8 : index
  %true = arith.constant true
  tir.check %true, "never"
  tir.for %i in %n {
    tir.store %x, %X[%i + %n] : memref<16xf32>
  }
  tir.for %j in %n {
    %unused = tir.load %X[%j] : memref<16xf32>
  }
  return
}

// A load is neither hoisted nor merged across a store in a block.
// CHECK-LABEL: @effects(
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: tir.for
// CHECK-NEXT: tir.load
// CHECK-NEXT: tir.block
// CHECK: }
// CHECK-NEXT: tir.load
func.func @effects(%X: memref<4xf32>, %x: f32) {
  tir.for %i in 4 {
    %square = arith.mulf %x, %x : f32
    %before = tir.load %X[0] : memref<4xf32>
    tir.block "B" (spatial %v in 4 = %i) {
      tir.store %square, %X[%v] : memref<4xf32>
    }
    %after = tir.load %X[0] : memref<4xf32>
    %sum = arith.addf %before, %after : f32
    tir.store %sum, %X[1] : memref<4xf32>
  }
  return
}

func.func private @set(%X: memref<4xi64>, %i: index) {
  tir.block "set" (spatial %v in 4 = %i) {
    %value = arith.index_cast %v : index to i64
    tir.store %value, %X[%v] : memref<4xi64>
  }
  return
}

// CHECK-LABEL: @inlines_into_a_loop(
// CHECK-NEXT: tir.for %i in 4 {
// CHECK-NEXT: tir.block "set" (spatial %v in 4 = %i) {
// CHECK-NEXT: arith.index_cast %v
func.func @inlines_into_a_loop(%X: memref<4xi64>) {
  tir.for %i in 4 {
    func.call @set(%X, %i) : (memref<4xi64>, index) -> ()
  }
  return
}

// BOUNDS-LABEL: @value_bounds(
// BOUNDS-NOT: affine.min
// BOUNDS: return
func.func @value_bounds(%X: memref<4xindex>) {
  tir.for %i in 4 {
    tir.block "B" (spatial %v in 8 = %i * 2) {
      %least = affine.min affine_map<()[s] -> (s, 7)>()[%v]
      tir.store %least, %X[%i] : memref<4xindex>
    }
  }
  return
}
