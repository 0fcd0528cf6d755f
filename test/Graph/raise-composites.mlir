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
