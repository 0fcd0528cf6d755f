// RUN: tir-opt %s --tir-lower-tensor-ops | FileCheck %s

!all = tensor<16x4xf32>
!rows = tensor<2x4xf32>
!at = tensor<2x1xindex>

// CHECK-LABEL: @rows
// CHECK-SAME:  %[[ALL:.*]]: tensor<16x4xf32>, %[[AT:.*]]: tensor<2x1xindex>
// CHECK:       %[[ROWS:.*]] = linalg.generic
// CHECK:         %[[ROW:.*]] = tensor.extract %[[AT]]
// CHECK:         tensor.extract %[[ALL]][%[[ROW]],
// CHECK:       %[[NEW:.*]] = tir_graph.scatter %[[ROWS]] into %[[ALL]]
// CHECK:       linalg.generic {{.*}} ins(%[[NEW]]
// CHECK:         arith.bitcast %{{.*}} : f32 to i32
func.func @rows(%all: !all, %at: !at) -> tensor<16x4xi32> {
  %rows = tensor.gather %all[%at] gather_dims([0]) : (!all, !at) -> !rows
  %new = tensor.scatter %rows into %all[%at] scatter_dims([0]) unique : (!rows, !all, !at) -> !all
  %bits = tensor.bitcast %new : !all to tensor<16x4xi32>
  return %bits : tensor<16x4xi32>
}
