// RUN: tir-opt %s --split-input-file --tir-pack-weights=vector-bits=256 --verify-diagnostics | FileCheck %s

// Each reader unpacks for itself, so that fusion can inline one and not the other.
// CHECK-LABEL: @two_readers
// CHECK-SAME: %[[W:[^:]*]]: tensor<5x60xf32> {tir.constant}
// CHECK: %[[P:.*]] = linalg.pack %[[W]] padding_value({{.*}}) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [8]
// CHECK-SAME: -> tensor<8x5x8xf32>
// CHECK: %[[FIRST:.*]] = linalg.unpack %[[P]]
// CHECK: linalg.matmul ins(%{{.*}}, %[[FIRST]] :
// CHECK: %[[SECOND:.*]] = linalg.unpack %[[P]]
// CHECK: tensor.extract %[[SECOND]]
func.func @two_readers(%w: tensor<5x60xf32> {tir.constant}, %x: tensor<?x5xf32>, %y: tensor<?x60xf32>, %i: index)
    -> (tensor<?x60xf32>, f32) {
  %product = linalg.matmul ins(%x, %w : tensor<?x5xf32>, tensor<5x60xf32>) outs(%y : tensor<?x60xf32>) -> tensor<?x60xf32>
  %element = tensor.extract %w[%i, %i] : tensor<5x60xf32>
  return %product, %element : tensor<?x60xf32>, f32
}

// -----

// CHECK-LABEL: @narrow_and_transposed
// CHECK: linalg.pack {{.*}} inner_dims_pos = [0] {{.*}} tensor<16x5xi8> -> tensor<2x5x8xi8>
// CHECK-NOT: linalg.pack
func.func @narrow_and_transposed(%w: tensor<16x5xi8> {tir.constant}, %x: tensor<5xf32>, %y: tensor<16xf32>) -> tensor<16xf32> {
  %empty = tensor.empty() : tensor<5x16xf32>
  %wide = linalg.generic {indexing_maps = [affine_map<(k, n) -> (n, k)>, affine_map<(k, n) -> (k, n)>],
                          iterator_types = ["parallel", "parallel"]}
      ins(%w : tensor<16x5xi8>) outs(%empty : tensor<5x16xf32>) {
  ^bb0(%narrow: i8, %unused: f32):
    %float = arith.sitofp %narrow : i8 to f32
    linalg.yield %float : f32
  } -> tensor<5x16xf32>
  %product = linalg.vecmat ins(%x, %wide : tensor<5xf32>, tensor<5x16xf32>) outs(%y : tensor<16xf32>) -> tensor<16xf32>
  return %product : tensor<16xf32>
}

// -----

// CHECK-LABEL: @few_columns
// CHECK: linalg.pack {{.*}} -> tensor<1x5x3xf32>
func.func @few_columns(%w: tensor<3x5xf32> {tir.constant}, %x: tensor<5xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %product = linalg.matvec ins(%w, %x : tensor<3x5xf32>, tensor<5xf32>) outs(%y : tensor<3xf32>) -> tensor<3xf32>
  return %product : tensor<3xf32>
}

// -----

// CHECK-LABEL: @stored_already
// CHECK: linalg.pack {{.*}} inner_dims_pos = [1] inner_tiles = [4]
// CHECK-NOT: linalg.pack
func.func @stored_already(%w: tensor<16x8xf32> {tir.constant, tir.panels = array<i64: 4, 1, 0>}, %x: tensor<8xf32>,
                          %y: tensor<16xf32>) -> tensor<16xf32> {
  %product = linalg.matvec ins(%w, %x : tensor<16x8xf32>, tensor<8xf32>) outs(%y : tensor<16xf32>) -> tensor<16xf32>
  return %product : tensor<16xf32>
}

// -----

// expected-error @below {{tir.panels must be a width from 1 to 65536, and then each dimension of the argument}}
func.func @no_such_dimension(%w: tensor<4xf32> {tir.constant, tir.panels = array<i64: 4, 1>}) {
  return
}
