// RUN: tir-opt %s --split-input-file --tir-split-constants | FileCheck %s
// RUN: tir-opt %s --split-input-file --tir-split-constants=only-mark | FileCheck %s --check-prefix=MARK

// The square root is stored. Its broadcast is not.
// CHECK-LABEL: func.func @scale_init(
// CHECK-SAME: %[[VARIANCE:.*]]: tensor<4xf32>, %[[OUT:.*]]: memref<4xf32> {tir.name = "state0"})
// CHECK: %[[ROOT:.*]] = math.sqrt %[[VARIANCE]]
// CHECK-NEXT: bufferization.materialize_in_destination %[[ROOT]] in restrict writable %[[OUT]]
// CHECK-LABEL: func.func @scale(
// CHECK-SAME: %{{.*}}: tensor<4xf32>, %[[STATE:.*]]: tensor<4xf32> {tir.name = "state0"}, %{{.*}}: tensor<9x4xf32>)
// CHECK-NOT: math.sqrt
// CHECK: linalg.broadcast ins(%[[STATE]]

// MARK: func.func @scale(%{{[^:]*}}: tensor<4xf32>, %{{[^:]*}}: tensor<9x4xf32>)
// MARK: %[[ROOT:.*]] = math.sqrt
// MARK: %[[COPY:.*]] = linalg.generic {{.*}} ins(%[[ROOT]] {{.*}}tir.annotations = {model_state = 1 : i64}
// MARK: linalg.broadcast ins(%[[COPY]]
func.func @scale(%variance: tensor<4xf32> {tir.constant}, %x: tensor<9x4xf32>) -> tensor<9x4xf32> {
  %root = math.sqrt %variance : tensor<4xf32>
  %empty = tensor.empty() : tensor<9x4xf32>
  %rows = linalg.broadcast ins(%root : tensor<4xf32>) outs(%empty : tensor<9x4xf32>) dimensions = [0]
  %y = arith.divf %x, %rows : tensor<9x4xf32>
  return %y : tensor<9x4xf32>
}

// -----

// CHECK-NOT: @widen_init
// CHECK-LABEL: func.func @widen(
// CHECK: arith.sitofp
func.func @widen(%w: tensor<4xi8> {tir.constant}, %x: tensor<4xf32>) -> tensor<4xf32> {
  %wide = arith.sitofp %w : tensor<4xi8> to tensor<4xf32>
  %y = arith.mulf %x, %wide : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// CHECK-NOT: @packed_init
// CHECK-LABEL: func.func @packed(
// CHECK-SAME: %[[W:.*]]: tensor<2x3x8xf32> {tir.panels = array<i64: 8, 0, 1>})
// CHECK-NEXT: return %[[W]]
func.func @packed(%w: tensor<16x3xf32> {tir.constant}) -> tensor<2x3x8xf32> {
  %empty = tensor.empty() : tensor<2x3x8xf32>
  %panels = linalg.pack %w outer_dims_perm = [0, 1] inner_dims_pos = [0] inner_tiles = [8] into %empty
      : tensor<16x3xf32> -> tensor<2x3x8xf32>
  return %panels : tensor<2x3x8xf32>
}
