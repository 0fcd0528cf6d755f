// RUN: tir-opt %s --tir-expand-math | FileCheck %s

// CHECK-LABEL: @cube(
// CHECK-SAME: %[[X:.*]]: f32
// CHECK: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK-NEXT: %[[CUBE:.*]] = arith.mulf %[[SQUARE]], %[[X]]
// CHECK-NEXT: return %[[CUBE]]
func.func @cube(%x: f32) -> f32 {
  %three = arith.constant 3 : i32
  %y = math.fpowi %x, %three : f32, i32
  return %y : f32
}

// CHECK-LABEL: @all_lanes_at_once(
// CHECK: scf.while
// CHECK: vector.reduction <or>
// CHECK: arith.muli %{{.*}} : vector<8xi32>
func.func @all_lanes_at_once(%x: vector<8xi32>, %n: vector<8xi32>) -> vector<8xi32> {
  %y = math.ipowi %x, %n : vector<8xi32>
  return %y : vector<8xi32>
}

// CHECK-LABEL: @is_infinite(
// CHECK-DAG: %[[SIZE:.*]] = math.absf
// CHECK-DAG: %[[LARGEST:.*]] = arith.constant 6.550400e+04 : f16
// CHECK: arith.cmpf olt, %[[LARGEST]], %[[SIZE]]
func.func @is_infinite(%x: f16) -> i1 {
  %y = math.isinf %x : f16
  return %y : i1
}

// CHECK-LABEL: @both(
// CHECK-NEXT: math.sin
// CHECK-NEXT: math.cos
func.func @both(%x: f32) -> (f32, f32) {
  %sine, %cosine = math.sincos %x : f32
  return %sine, %cosine : f32, f32
}
