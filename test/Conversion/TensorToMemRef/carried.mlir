// RUN: tir-opt %s --tir-prepare-pipeline | FileCheck %s

// A loop allocates nothing for a small tensor that it carries.
// CHECK-LABEL: @square
// CHECK: scf.for
// CHECK-NOT: iter_args
// CHECK-NOT: memref.alloc(
// CHECK: return
func.func @square(%start: tensor<4x4xf32>, %steps: index) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %last = scf.for %step = %c0 to %steps step %c1 iter_args(%x = %start) -> tensor<4x4xf32> {
    %empty = tensor.empty() : tensor<4x4xf32>
    %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x4xf32>) -> tensor<4x4xf32>
    %next = linalg.matmul ins(%x, %x : tensor<4x4xf32>, tensor<4x4xf32>)
        outs(%zeros : tensor<4x4xf32>) -> tensor<4x4xf32>
    scf.yield %next : tensor<4x4xf32>
  }
  return %last : tensor<4x4xf32>
}
