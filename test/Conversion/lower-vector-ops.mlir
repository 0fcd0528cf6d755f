// RUN: tir-opt %s --tir-lower-vector-ops | FileCheck %s

// CHECK-LABEL: func @masked(
// CHECK-SAME: %[[MASK:[^:]*]]: vector<4xi1>
// CHECK-NOT: vector.mask
// CHECK: vector.transfer_read %{{.*}}, %{{.*}}, %[[MASK]]
func.func @masked(%mask: vector<4xi1>, %a: memref<?xf32>, %i: index, %pad: f32) -> vector<4xf32> {
  %r = vector.mask %mask { vector.transfer_read %a[%i], %pad : memref<?xf32>, vector<4xf32> }
      : vector<4xi1> -> vector<4xf32>
  return %r : vector<4xf32>
}

// CHECK-LABEL: func @sums(
// CHECK-COUNT-2: arith.addf %{{.*}} : vector<4xf32>
// CHECK-NOT: multi_reduction
func.func @sums(%a: vector<2x4xf32>, %start: vector<4xf32>) -> vector<4xf32> {
  %r = vector.multi_reduction <add>, %a, %start [0] : vector<2x4xf32> to vector<4xf32>
  return %r : vector<4xf32>
}
