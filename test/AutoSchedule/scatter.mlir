// RUN: tir-opt %s --tir-prepare-pipeline --tir-set-target=cpu=x86-64-v3 --tir-auto-schedule | FileCheck %s
// RUN: tir-opt %s --tir-prepare-pipeline --tir-set-target=chip=sm_80 --tir-lower-composites | FileCheck %s --check-prefix=GPU

// Rows may repeat, so the threads share the columns.
// CHECK-LABEL: func.func private @rows_scatter
// CHECK: tir.for parallel %{{.*}} in 3 {
// CHECK-NEXT: tir.for %d0 in %
// CHECK: tir.for vectorized
// On a GPU, a few plain rows are not worth a sort.
// GPU-NOT: gpu.launch
// GPU-LABEL: func.func @rows
func.func @rows(%x: tensor<99x768xf32>, %at: tensor<?xindex>, %new: tensor<?x768xf32>) -> tensor<99x768xf32> {
  %y = tir_graph.scatter %new into %x : tensor<?x768xf32>, tensor<99x768xf32> {
  ^bb0(%i: index, %j: index):
    %row = tensor.extract %at[%i] : tensor<?xindex>
    tir_graph.yield %row, %j : index, index
  }
  return %y : tensor<99x768xf32>
}

// CHECK-LABEL: func.func private @batch_scatter
// CHECK: tir.for parallel %d0 in 7 {
// CHECK-NEXT: tir.for %d1 in %
// GPU-LABEL: func.func private @batch_scatter
// GPU: tir.check %{{.*}}, "a scatter on a GPU has {} updates, and the limit is 2^31 - 1"
// GPU: gpu.launch
func.func @batch(%x: tensor<7x99xf32>, %at: tensor<7x?xindex>, %new: tensor<7x?xf32>) -> tensor<7x99xf32> {
  %y = tir_graph.scatter %new into %x : tensor<7x?xf32>, tensor<7x99xf32> {
  ^bb0(%i: index, %j: index):
    %column = tensor.extract %at[%i, %j] : tensor<7x?xindex>
    tir_graph.yield %i, %column : index, index
  }
  return %y : tensor<7x99xf32>
}
