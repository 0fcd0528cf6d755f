// RUN: tir-opt %s --tir-saturate-casts | FileCheck %s

// Both ends of the range are floats, so the operand is clamped.
// CHECK-LABEL: func.func @narrow(
// CHECK: %[[WIDE:.*]] = arith.extf
// CHECK: arith.cmpf uno, %[[WIDE]]
// CHECK: arith.constant dense<-1.280000e+02>
// CHECK: %[[TOP:.*]] = arith.constant dense<1.270000e+02>
// CHECK: %[[CLAMPED:.*]] = arith.select %{{.*}}, %[[TOP]],
// CHECK-NEXT: %[[RESULT:.*]] = arith.fptosi %[[CLAMPED]]
// CHECK-NEXT: return %[[RESULT]]
func.func @narrow(%x: vector<4xf16>) -> vector<4xi8> {
  %r = arith.fptosi %x : vector<4xf16> to vector<4xi8>
  return %r : vector<4xi8>
}

// The greatest integer is no float, so its low bits are set after the cast.
// CHECK-LABEL: func.func @wide(
// CHECK: %[[OVER:.*]] = arith.cmpf ogt
// CHECK: %[[CAST:.*]] = arith.fptoui
// CHECK: %[[BITS:.*]] = arith.select %[[OVER]], %c255_i32, %c0_i32
// CHECK: %[[RESULT:.*]] = arith.ori %[[CAST]], %[[BITS]]
// CHECK-NEXT: return %[[RESULT]]
func.func @wide(%x: f32) -> i32 {
  %r = arith.fptoui %x : f32 to i32
  return %r : i32
}
