// RUN: tir-opt %s --tir-import | FileCheck %s --check-prefix=RAISED
// RUN: tir-opt %s --tir-import=blocks=exp_1 | FileCheck %s --check-prefix=RAISED
// RUN: tir-opt %s --tir-import=blocks=exp | FileCheck %s --check-prefix=WRITTEN

// An op that raising leaves has the name that it would have without that. A
// name that raising would take keeps the function as it is written.
// RAISED: tir.block "softmax_max"
// RAISED: tir.block "exp_1"
// WRITTEN-NOT: softmax
// WRITTEN: tir.block "exp"
// WRITTEN: tir.block "exp_1"
!all = tensor<4x8xf32>
!row = tensor<4xf32>
func.func @f(%x: !all) -> !all {
  %lowest = arith.constant dense<0xFF800000> : !row
  %zeros = arith.constant dense<0.0> : !row
  %most = linalg.reduce { arith.maximumf } ins(%x : !all) outs(%lowest : !row) dimensions = [1]
  %mosts = linalg.broadcast ins(%most : !row) outs(%x : !all) dimensions = [1]
  %less = linalg.sub ins(%x, %mosts : !all, !all) outs(%x : !all) -> !all
  %exp = linalg.exp ins(%less : !all) outs(%x : !all) -> !all
  %sum = linalg.reduce { arith.addf } ins(%exp : !all) outs(%zeros : !row) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : !row) outs(%x : !all) dimensions = [1]
  %softmax = linalg.div ins(%exp, %sums : !all, !all) outs(%x : !all) -> !all
  %r = linalg.exp ins(%softmax : !all) outs(%x : !all) -> !all
  return %r : !all
}
