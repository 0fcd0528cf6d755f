// RUN: tir-opt %s --tir-set-target=cpu=x86-64-v3 --tir-lower-composites | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: tir-opt %s --tir-lower-composites=plain-loops | FileCheck %s --implicit-check-not=vector --implicit-check-not=scf.parallel
// RUN: tir-opt %s --tir-set-target=chip=sm_80 --tir-lower-composites 2>&1 | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: tir-opt %s --tir-lower-composites --remarks-filter='tir-.*' -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK

// GPU: warning: each line of this scan runs on one thread of the GPU, since its region is not known to be associative

// CHECK-LABEL: func.func private @twice_argsort
// CHECK-SAME: tir.kernel
// CPU: scf.parallel
// CPU: vector.load {{.*}} vector<8xf32>
// GPU: gpu.launch {{.*}} workgroup
// GPU: gpu.barrier
// CHECK-LABEL: func.func @twice
// CHECK: tir.check %{{.*}}, "cannot take {} of {} elements"
// CHECK: call @twice_argsort(%arg0, %arg2)
// CHECK: call @twice_argsort(%arg1, %arg2)
// REMARK: kernel @twice_argsort is a selection by threshold
func.func @twice(%x: memref<99x900xf32>, %y: memref<99x900xf32>, %at: memref<99x?xi32>) {
  tir_graph.argsort {partial} ins(%x : memref<99x900xf32>) outs(%at : memref<99x?xi32>)
  tir_graph.argsort {partial} ins(%y : memref<99x900xf32>) outs(%at : memref<99x?xi32>)
  return
}

// CHECK-LABEL: func.func @compared
// CHECK: tir.check %{{.*}}, "cannot sort {} elements: the limit is 2^31 - 1"
// CHECK: tir.check %{{.*}}, "the operands have the sizes {} and {}"
// REMARK: kernel @compared_argsort is a merge sort
// REMARK: this sort runs its comparator at each step
func.func @compared(%x: memref<?xi1>, %at: memref<?xi32>) {
  tir_graph.argsort ins(%x : memref<?xi1>) outs(%at : memref<?xi32>) {
  ^bb0(%a: i1, %b: i1):
    tir_graph.yield %a : i1
  }
  return
}

// CHECK-LABEL: func.func @differences
// CHECK-NOT: tir.check
// REMARK: kernel @differences_scan_into is a scan along rows, in order
// REMARK: this scan takes each line in order
func.func @differences(%x: memref<5000xi32>, %y: memref<5000xi32>) {
  tir_graph.scan_into %x, %y dimension 0 : memref<5000xi32> {
  ^bb0(%a: i32, %b: i32):
    %c = arith.subi %a, %b : i32
    tir_graph.yield %c : i32
  }
  return
}
