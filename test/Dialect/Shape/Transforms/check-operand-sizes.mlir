// RUN: tir-opt %s --tir-check-operand-sizes | FileCheck %s

// CHECK-LABEL: @dynamic(
// CHECK: tir.check
// CHECK: linalg.copy
func.func @dynamic(%X: memref<?xf32>, %Y: memref<?xf32>) {
  linalg.copy ins(%X : memref<?xf32>) outs(%Y : memref<?xf32>)
  return
}

// CHECK-LABEL: @static(
// CHECK-NEXT: linalg.copy
func.func @static(%X: memref<4xf32>, %Y: memref<4xf32>) {
  linalg.copy ins(%X : memref<4xf32>) outs(%Y : memref<4xf32>)
  return
}

// CHECK-LABEL: @cast(
// CHECK: tir.check
// CHECK: tensor.cast
func.func @cast(%x: tensor<?xf32>) -> tensor<4xf32> {
  %y = tensor.cast %x : tensor<?xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}
