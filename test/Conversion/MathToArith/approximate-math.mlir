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
// CHECK-NEXT: math.exp
func.func @scalar(%x: f32) -> f32 {
  %y = math.exp %x : f32
  return %y : f32
}

// CHECK-LABEL: @double(
// CHECK-NEXT: math.exp
func.func @double(%x: vector<4xf64>) -> vector<4xf64> {
  %y = math.exp %x : vector<4xf64>
  return %y : vector<4xf64>
}
