// RUN: tir-opt %s --tir-raise-composites | FileCheck %s

!all = tensor<?x8xf32>
!rows = tensor<?xf32>
#all = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>

// CHECK-LABEL: @softmax
// CHECK-SAME:    (%[[X:[^:]*]]:
// CHECK-NOT:   linalg.reduce
// CHECK:       %[[Y:.*]] = linalg.softmax dimension(1) ins(%[[X]] :
// CHECK:       return %[[Y]]
func.func @softmax(%x: !all, %empty: !rows) -> !all {
  %least = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0.0 : f32
  %lows = linalg.fill ins(%least : f32) outs(%empty : !rows) -> !rows
  %top = linalg.reduce { arith.maximumf } ins(%x : !all) outs(%lows : !rows) dimensions = [1]
  %tops = linalg.broadcast ins(%top : !rows) outs(%x : !all) dimensions = [1]
  %shifted = arith.subf %x, %tops : !all
  %powers = math.exp %shifted : !all
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !rows) -> !rows
  %sum = linalg.reduce { arith.addf } ins(%powers : !all) outs(%zeros : !rows) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : !rows) outs(%x : !all) dimensions = [1]
  %y = linalg.div ins(%powers, %sums : !all, !all) outs(%x : !all) -> !all
  return %y : !all
}

// The formula ends in the middle of a body, and the rest of that stays.
// CHECK-LABEL: @rms_norm
// CHECK-SAME:    (%[[X:[^:]*]]:
// CHECK:       %[[NORMAL:[^,]*]], {{.*}} = tir_graph.norm %[[X]], %{{.*}} dimensions [1]
// CHECK:       linalg.generic {{.*}} ins(%[[NORMAL]] :
// CHECK-NEXT:  ^bb0
// CHECK-NEXT:    math.tanh
func.func @rms_norm(%x: !all, %empty: !rows, %epsilon: f32) -> !all {
  %zero = arith.constant 0.0 : f32
  %share = arith.constant 0.125 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !rows) -> !rows
  %squares = arith.mulf %x, %x : !all
  %sum = linalg.reduce { arith.addf } ins(%squares : !all) outs(%zeros : !rows) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#all, #rows, #all], iterator_types = ["parallel", "parallel"]}
      ins(%x, %sum : !all, !rows) outs(%x : !all) {
  ^bb0(%a: f32, %s: f32, %old: f32):
    %mean = arith.mulf %s, %share : f32
    %safe = arith.addf %mean, %epsilon : f32
    %root = math.sqrt %safe : f32
    %normal = arith.divf %a, %root : f32
    %z = math.tanh %normal : f32
    linalg.yield %z : f32
  } -> !all
  return %y : !all
}

!square = tensor<8x8xf32>

// CHECK-LABEL: @attention
// CHECK-SAME:    (%[[Q:[^:]*]]: {{[^%]*}}%[[K:[^:]*]]: {{[^%]*}}%[[V:[^:]*]]: {{[^%]*}}%[[MASK:[^:]*]]:
// CHECK-NOT:   linalg.matmul
// CHECK:       tir_graph.attention {{.*}} ins(%[[Q]], %[[K]], %[[V]] : {{.*}} extras(%[[MASK]] :
// CHECK-NEXT:  ^bb0(%[[PRODUCT:[^:]*]]: f32, %[[BIAS:[^:]*]]: f32,
// CHECK-NEXT:    %[[SCORE:.*]] = arith.addf %[[PRODUCT]], %[[BIAS]]
// CHECK-NEXT:    tir_graph.yield %[[SCORE]]
func.func @attention(%q: !square, %k: !square, %v: !square, %mask: !square) -> !square {
  %zeros = arith.constant dense<0.0> : !square
  %products = linalg.matmul ins(%q, %k : !square, !square) outs(%zeros : !square) -> !square
  %scores = arith.addf %products, %mask : !square
  %weights = linalg.softmax dimension(1) ins(%scores : !square) outs(%zeros : !square) -> !square
  %y = linalg.matmul ins(%weights, %v : !square, !square) outs(%zeros : !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @along_the_queries
// CHECK-NOT:   tir_graph.attention
func.func @along_the_queries(%q: !square, %k: !square, %v: !square) -> !square {
  %zeros = arith.constant dense<0.0> : !square
  %scores = linalg.matmul ins(%q, %k : !square, !square) outs(%zeros : !square) -> !square
  %weights = linalg.softmax dimension(0) ins(%scores : !square) outs(%zeros : !square) -> !square
  %y = linalg.matmul ins(%weights, %v : !square, !square) outs(%zeros : !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @weights_are_returned
// CHECK-NOT:   tir_graph.attention
func.func @weights_are_returned(%q: !square, %k: !square, %v: !square) -> (!square, !square) {
  %zeros = arith.constant dense<0.0> : !square
  %scores = linalg.matmul ins(%q, %k : !square, !square) outs(%zeros : !square) -> !square
  %weights = linalg.softmax dimension(1) ins(%scores : !square) outs(%zeros : !square) -> !square
  %y = linalg.matmul ins(%weights, %v : !square, !square) outs(%zeros : !square) -> !square
  return %y, %weights : !square, !square
}

// Its two factors are different elements of one constant.
// CHECK-LABEL: @other_weights
// CHECK-NOT:   tir_graph.norm
func.func @other_weights(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = arith.constant dense<[1, 5]> : tensor<2xi8>
  %zeros = arith.constant dense<0.0> : tensor<2xf32>
  %two = arith.constant 2.0 : f32
  %sum = linalg.generic {indexing_maps = [#all, #rows, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<2x2xf32>, tensor<2xi8>) outs(%zeros : tensor<2xf32>) {
  ^bb0(%a: f32, %n: i8, %old: f32):
    %b = arith.sitofp %n : i8 to f32
    %c = arith.mulf %a, %b : f32
    %square = arith.mulf %c, %c : f32
    %new = arith.addf %old, %square : f32
    linalg.yield %new : f32
  } -> tensor<2xf32>
  %y = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j)>, #rows, #all],
                       iterator_types = ["parallel", "parallel"]}
      ins(%x, %w, %sum : tensor<2x2xf32>, tensor<2xi8>, tensor<2xf32>) outs(%x : tensor<2x2xf32>) {
  ^bb0(%a: f32, %n: i8, %s: f32, %old: f32):
    %b = arith.sitofp %n : i8 to f32
    %c = arith.mulf %a, %b : f32
    %mean = arith.divf %s, %two : f32
    %safe = arith.addf %mean, %two : f32
    %scale = math.rsqrt %safe : f32
    %z = arith.mulf %c, %scale : f32
    linalg.yield %z : f32
  } -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

// CHECK-LABEL: @rounded_on_purpose
// CHECK-NOT:   tir_graph.attention
func.func @rounded_on_purpose(%q: !square, %k: !square, %v: !square) -> !square {
  %zeros = arith.constant dense<0.0> : !square
  %scores = linalg.matmul ins(%q, %k : !square, !square) outs(%zeros : !square) -> !square
  %weights = linalg.softmax dimension(1) ins(%scores : !square) outs(%zeros : !square) -> !square
  %narrow = arith.truncf %weights : !square to tensor<8x8xbf16>
  %wide = arith.extf %narrow : tensor<8x8xbf16> to !square
  %y = linalg.matmul ins(%wide, %v : !square, !square) outs(%zeros : !square) -> !square
  return %y : !square
}

// CHECK-LABEL: @half_of_the_keys
// CHECK-NOT:   tir_graph.attention
func.func @half_of_the_keys(%q: !square, %k: !square, %v: tensor<4x8xf32>) -> !square {
  %zeros = arith.constant dense<0.0> : !square
  %scores = linalg.matmul ins(%q, %k : !square, !square) outs(%zeros : !square) -> !square
  %weights = linalg.softmax dimension(1) ins(%scores : !square) outs(%zeros : !square) -> !square
  %halves = tensor.expand_shape %weights [[0], [1, 2]] output_shape [8, 2, 4] : !square into tensor<8x2x4xf32>
  %y = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
         affine_map<(i, j, k) -> (i, 0, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
      ins(%halves, %v : tensor<8x2x4xf32>, tensor<4x8xf32>) outs(%zeros : !square) {
  ^bb0(%a: f32, %b: f32, %old: f32):
    %product = arith.mulf %a, %b : f32
    %new = arith.addf %old, %product : f32
    linalg.yield %new : f32
  } -> !square
  return %y : !square
}
