// A function's own symbol needs no host to hold what it has computed from constants.
// RUN: tir-opt %s --tir-to-llvm-pipeline -o %t
// RUN: FileCheck %s --input-file=%t --check-prefix=STATE
// RUN: mlir-runner %t -e main --entry-point-result=f32 --shared-libs=%runner_libs | FileCheck %s

// STATE: llvm.mlir.global private @layer.state()
func.func @layer(%x: tensor<2x3xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, -6.0]]> : tensor<3x2xf32>
  %positive = math.absf %w : tensor<3x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = linalg.matmul ins(%x, %positive : tensor<2x3xf32>, tensor<3x2xf32>) outs(%zeros : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK: 3.600000e+01
func.func @main() -> f32 {
  %c1 = arith.constant 1 : index
  %ones = arith.constant dense<1.0> : tensor<2x3xf32>
  %twos = arith.constant dense<2.0> : tensor<2x3xf32>
  %first = call @layer(%ones) : (tensor<2x3xf32>) -> tensor<2x2xf32>
  %second = call @layer(%twos) : (tensor<2x3xf32>) -> tensor<2x2xf32>
  %a = tensor.extract %first[%c1, %c1] : tensor<2x2xf32>
  %b = tensor.extract %second[%c1, %c1] : tensor<2x2xf32>
  %sum = arith.addf %a, %b : f32
  return %sum : f32
}
