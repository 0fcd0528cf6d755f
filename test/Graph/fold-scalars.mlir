// RUN: tir-opt %s --tir-fold-scalars | FileCheck %s

#none = affine_map<() -> ()>
#one = affine_map<(i) -> ()>
#each = affine_map<(i) -> (i)>

// CHECK-LABEL: func @through_slice_and_broadcast
//  CHECK-SAME: (%[[X:.*]]: tensor<8xi32>, %[[N:.*]]: i32)
//       CHECK: %[[SEVEN:.*]] = arith.constant 7 : i32
//       CHECK: %[[SUM:.*]] = arith.addi %[[N]], %[[SEVEN]]
//       CHECK: linalg.generic {{.*}} ins(%[[X]] : tensor<8xi32>)
//       CHECK:   arith.muli %{{.*}}, %[[SUM]]
//   CHECK-NOT: linalg.generic
func.func @through_slice_and_broadcast(%x: tensor<8xi32>, %n: i32) -> tensor<8xi32> {
  %table = arith.constant dense<[5, 7]> : tensor<2xi32>
  %slice = tensor.extract_slice %table[1] [1] [1] : tensor<2xi32> to tensor<1xi32>
  %seven = tensor.collapse_shape %slice [] : tensor<1xi32> into tensor<i32>
  %wrapped = tensor.from_elements %n : tensor<i32>
  %small = tensor.empty() : tensor<i32>
  %sum = linalg.generic {indexing_maps = [#none, #none, #none], iterator_types = []}
      ins(%wrapped, %seven : tensor<i32>, tensor<i32>) outs(%small : tensor<i32>) {
  ^bb0(%a: i32, %b: i32, %old: i32):
    %r = arith.addi %a, %b : i32
    linalg.yield %r : i32
  } -> tensor<i32>
  %large = tensor.empty() : tensor<8xi32>
  %all = linalg.generic {indexing_maps = [#one, #each], iterator_types = ["parallel"]}
      ins(%sum : tensor<i32>) outs(%large : tensor<8xi32>) {
  ^bb0(%a: i32, %old: i32):
    linalg.yield %a : i32
  } -> tensor<8xi32>
  %y = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]}
      ins(%x, %all : tensor<8xi32>, tensor<8xi32>) outs(%large : tensor<8xi32>) {
  ^bb0(%a: i32, %b: i32, %old: i32):
    %r = arith.muli %a, %b : i32
    linalg.yield %r : i32
  } -> tensor<8xi32>
  return %y : tensor<8xi32>
}

// An argument may lie on a GPU, so the work on it stays a map.
// CHECK-LABEL: func @argument
//   CHECK-NOT: tensor.extract
//       CHECK: linalg.generic {{.*}} ins(%{{.*}} : tensor<f32>)
func.func @argument(%x: tensor<f32>) -> tensor<f32> {
  %two = arith.constant dense<2.0> : tensor<f32>
  %empty = tensor.empty() : tensor<f32>
  %y = linalg.generic {indexing_maps = [#none, #none, #none], iterator_types = []}
      ins(%x, %two : tensor<f32>, tensor<f32>) outs(%empty : tensor<f32>) {
  ^bb0(%a: f32, %b: f32, %old: f32):
    %r = arith.mulf %a, %b : f32
    linalg.yield %r : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}

// A subscript that may be out of bounds keeps its access, and so its check.
// CHECK-LABEL: func @unknown_subscript
//       CHECK: tensor.extract
func.func @unknown_subscript(%x: f32, %i: index) -> f32 {
  %wrapped = tensor.from_elements %x : tensor<1xf32>
  %y = tensor.extract %wrapped[%i] : tensor<1xf32>
  return %y : f32
}

// CHECK-LABEL: func @size_of_a_shape
//  CHECK-SAME: (%{{.*}}: index, %[[COLUMNS:.*]]: index)
//  CHECK-NEXT: return %[[COLUMNS]]
func.func @size_of_a_shape(%rows: index, %columns: index) -> index {
  %c1 = arith.constant 1 : index
  %shape = tensor.from_elements %rows, %columns : tensor<2xindex>
  %size = tensor.extract %shape[%c1] : tensor<2xindex>
  return %size : index
}
