// RUN: tir-opt %s --split-input-file --linalg-to-tir | FileCheck %s

// CHECK-LABEL: @computed_in_place
// CHECK-SAME:    %[[OUT:[^ ]*]]: memref<4xf32>)
// CHECK-NOT:   alloc
// CHECK:       tir.store %{{.*}}, %[[OUT]][
// CHECK-NOT:   copy
func.func @computed_in_place(%x: tensor<4xf32>, %out: memref<4xf32>) {
  %y = math.exp %x : tensor<4xf32>
  bufferization.materialize_in_destination %y in restrict writable %out
      : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

// The load must see what was there before.
// CHECK-LABEL: @read_in_between
// CHECK:       tir.alloc_buffer
// CHECK:       memref.load
// CHECK:       tir.block "copy"
func.func @read_in_between(%x: tensor<4xf32>, %out: memref<4xf32>, %i: index) -> f32 {
  %y = math.exp %x : tensor<4xf32>
  %old = memref.load %out[%i] : memref<4xf32>
  bufferization.materialize_in_destination %y in restrict writable %out
      : (tensor<4xf32>, memref<4xf32>) -> ()
  return %old : f32
}

// -----

// CHECK-LABEL: @scatter
// CHECK-SAME:    %[[CACHE:[^ ]*]]: memref<?x8xf32>, %[[AT:[^ ]*]]: index
// CHECK-NOT:   alloc
// CHECK:       tir.block "update" (spatial %[[I:[^ ]*]] {{.*}}in 8 =
// CHECK:         tir.store %{{.*}}, %[[CACHE]][%[[AT]], %[[I]]]
// CHECK-NOT:   copy
func.func @scatter(%row: tensor<8xf32>, %cache: memref<?x8xf32>, %at: index) {
  %old = bufferization.to_tensor %cache restrict writable : memref<?x8xf32> to tensor<?x8xf32>
  %new = tir_graph.scatter %row into %old {tir.name = "update"} : tensor<8xf32>, tensor<?x8xf32> {
  ^bb0(%i: index):
    tir_graph.yield %at, %i : index, index
  }
  bufferization.materialize_in_destination %new in writable %cache
      : (tensor<?x8xf32>, memref<?x8xf32>) -> ()
  return
}
