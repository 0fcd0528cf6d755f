// RUN: tir-opt %s --tir-make-signless | FileCheck %s

// CHECK: memref.global constant @table : memref<2xi8> = dense<[1, -1]>
memref.global constant @table : memref<2xui8> = dense<[1, 255]>

// CHECK-LABEL: func.func @boundary(
// CHECK-SAME: %[[X:.*]]: tensor<4xi8> {tir.unsigned}, %{{.*}}: i16, %{{.*}}: memref<*xi64> {tir.unsigned})
// CHECK-SAME: -> (tensor<4xi8> {tir.unsigned})
// CHECK-NEXT: %[[HALF:.*]] = arith.shrui %[[X]], %[[X]]
// CHECK-NEXT: return %[[HALF]]
func.func @boundary(%x: tensor<4xui8>, %signed: si16, %any: memref<*xui64>) -> tensor<4xui8> {
  %bits = builtin.unrealized_conversion_cast %x : tensor<4xui8> to tensor<4xi8>
  %half = arith.shrui %bits, %bits : tensor<4xi8>
  %result = tensor.bitcast %half : tensor<4xi8> to tensor<4xui8>
  return %result : tensor<4xui8>
}

// CHECK-LABEL: func.func @halve(
// CHECK-NOT: bitcast
func.func @halve(%x: tensor<4xui8>) -> tensor<4xui8> {
  %bits = tensor.bitcast %x : tensor<4xui8> to tensor<4xi8>
  %one = arith.constant dense<1> : tensor<4xi8>
  %half = arith.shrui %bits, %one : tensor<4xi8>
  %result = tensor.bitcast %half : tensor<4xi8> to tensor<4xui8>
  return %result : tensor<4xui8>
}

// CHECK-LABEL: func.func @temporary(
// CHECK: tir.alloc_buffer "T" {tir.unsigned} : memref<4xi8>
// CHECK: %[[X:.*]] = tir.load
// CHECK: %[[SHOWN:.*]] = arith.extui %[[X]] : i8 to i64
// CHECK: tir.check %{{.*}}, "it is {}" (%[[SHOWN]] : i64)
func.func @temporary(%ok: i1) {
  %T = tir.alloc_buffer "T" : memref<4xui8>
  %x = tir.load %T[0] : memref<4xui8>
  tir.check %ok, "it is {}" (%x : ui8)
  return
}

// What this op prints depends on its type.
// CHECK-LABEL: func.func @needs_its_sign(
// CHECK: %[[X:.*]] = builtin.unrealized_conversion_cast %{{.*}} : i32 to ui32
// CHECK: vector.print %[[X]] : ui32
func.func @needs_its_sign(%x: ui32) {
  vector.print %x : ui32
  return
}
