// Under mlir-runner, a quantized program prints the same after our pipeline as after upstream's.

// RUN: tir-opt %s --tir-to-llvm-pipeline \
// RUN:   | mlir-runner -e main --entry-point-result=void --shared-libs=%runner_libs | FileCheck %s
// RUN: mlir-opt %s --pass-pipeline='builtin.module(func.func(tosa-to-linalg-named, tosa-to-linalg, \
// RUN:     tosa-to-arith{include-apply-rescale}), one-shot-bufferize, convert-linalg-to-loops, \
// RUN:     convert-scf-to-cf, convert-vector-to-llvm, convert-to-llvm, reconcile-unrealized-casts)' \
// RUN:   | mlir-runner -e main --entry-point-result=void --shared-libs=%runner_libs | FileCheck %s

!x = tensor<1x1x3xi8>
!w = tensor<1x3x2xi8>
!sums = tensor<1x1x2xi32>
!y = tensor<1x1x2xi8>
!i8 = tensor<1xi8>
!i32 = tensor<1xi32>

func.func @main() {
  %x = "tosa.const"() {values = dense<[[[100, -128, 7]]]> : !x} : () -> !x
  %w = "tosa.const"() {values = dense<[[[1, -2], [3, 4], [-5, 127]]]> : !w} : () -> !w
  %point = "tosa.const"() {values = dense<-3> : !i8} : () -> !i8
  %sums = tosa.matmul %x, %w, %point, %point : (!x, !w, !i8, !i8) -> !sums
  %multiplier = "tosa.const"() {values = dense<1518500250> : !i32} : () -> !i32
  %shift = "tosa.const"() {values = dense<34> : !i8} : () -> !i8
  %zero = "tosa.const"() {values = dense<0> : !i32} : () -> !i32
  %y = tosa.rescale %sums, %multiplier, %shift, %zero, %point {scale32 = true,
      rounding_mode = DOUBLE_ROUND, per_channel = false, input_unsigned = false,
      output_unsigned = false} : (!sums, !i32, !i8, !i32, !i8) -> !y
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  // CHECK: {{^}}-35
  %first = tensor.extract %y[%c0, %c0, %c0] : !y
  vector.print %first : i8
  // CHECK-NEXT: {{^}}44
  %second = tensor.extract %y[%c0, %c0, %c1] : !y
  vector.print %second : i8
  return
}
