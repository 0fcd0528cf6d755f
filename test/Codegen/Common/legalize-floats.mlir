// RUN: tir-opt %s --tir-legalize-floats | FileCheck %s

// CHECK-LABEL: func.func @near_zero(
// CHECK: call @expm1f(
// CHECK: call @log1pf(
func.func @near_zero(%x: f32) -> f32 {
  %y = math.expm1 %x : f32
  %z = math.log1p %y : f32
  return %z : f32
}

// CHECK-LABEL: func.func @to_bf16(
// CHECK-NOT: arith.truncf
// CHECK: arith.bitcast %{{.*}} : vector<4xi16> to vector<4xbf16>
func.func @to_bf16(%x: vector<4xf32>) -> vector<4xbf16> {
  %y = arith.truncf %x : vector<4xf32> to vector<4xbf16>
  return %y : vector<4xbf16>
}

// CHECK-LABEL: func.func @rounding_stays(
// CHECK-NEXT: arith.truncf %{{[^ ]*}} : f32 to f16
func.func @rounding_stays(%x: f32) -> f16 {
  %y = arith.truncf %x fastmath<contract> : f32 to f16
  return %y : f16
}
