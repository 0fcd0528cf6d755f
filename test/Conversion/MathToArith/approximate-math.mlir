// RUN: tir-opt %s --tir-set-target="cpu=haswell triple=x86_64-unknown-linux-gnu" \
// RUN:   --tir-approximate-math | FileCheck %s
// RUN: tir-opt %s --tir-set-target="cpu=nehalem triple=x86_64-unknown-linux-gnu" \
// RUN:   --tir-approximate-math | FileCheck %s --check-prefix=NO-FMA

// CHECK-LABEL: @vector(
// CHECK-NOT: math.exp
// CHECK: math.fma
// NO-FMA-LABEL: @vector(
// NO-FMA-NEXT: math.exp
func.func @vector(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: @scalar(
// CHECK-NOT: math.log1p
// CHECK: math.fma
func.func @scalar(%x: f64) -> f64 {
  %y = math.log1p %x : f64
  return %y : f64
}

// CHECK-LABEL: @large_angles(
// CHECK: scf.if
// CHECK-NEXT: math.sin
func.func @large_angles(%x: vector<4xf64>) -> vector<4xf64> {
  %y = math.sin %x : vector<4xf64>
  return %y : vector<4xf64>
}

// CHECK-LABEL: @square(
// CHECK-SAME: %[[X:.*]]: f32
// CHECK: %[[SQUARE:.*]] = arith.mulf %[[X]], %[[X]]
// CHECK-NEXT: return %[[SQUARE]]
func.func @square(%x: f32) -> f32 {
  %two = arith.constant 2.0 : f32
  %y = math.powf %x, %two : f32
  return %y : f32
}
