// RUN: tir-opt %s --tir-decompose-composites | FileCheck %s

// CHECK-LABEL: @columns
// CHECK: %[[ROWS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<3x9xf32>)
// CHECK: %[[AT:.*]] = tir_graph.argsort {descending, partial, {{.*}} ins(%[[ROWS]] : {{.*}} -> tensor<3x2xi32>
// CHECK: linalg.generic {{.*}} ins(%[[AT]]
// CHECK: tensor.extract %arg0
func.func @columns(%x: tensor<9x3xf32>) -> tensor<2x3xf32> {
  %y:2 = tir_graph.top_k %x dimension 0 : tensor<9x3xf32> -> tensor<2x3xf32>, tensor<2x3xi32>
  return %y#0 : tensor<2x3xf32>
}

// CHECK-LABEL: @one_function_of_each_side
// CHECK: %[[KEYS:.*]] = linalg.generic
// CHECK-COUNT-1: math.absf
// CHECK: tir_graph.argsort {descending, {{.*}} ins(%[[KEYS]] : {{.*}}) -> tensor<9xi32>
func.func @one_function_of_each_side(%x: tensor<9xf32>) -> tensor<9xf32> {
  %y = tir_graph.sort %x dimension 0 : tensor<9xf32> {
  ^bb0(%a: f32, %b: f32):
    %p = math.absf %a : f32
    %q = math.absf %b : f32
    %before = arith.cmpf olt, %q, %p : f32
    tir_graph.yield %before : i1
  }
  return %y : tensor<9xf32>
}

// CHECK-LABEL: @two_functions
// CHECK: tir_graph.argsort {{.*}} ins(%arg0
// CHECK: arith.cmpf olt
func.func @two_functions(%x: tensor<9xf32>) -> tensor<9xf32> {
  %y = tir_graph.sort %x dimension 0 : tensor<9xf32> {
  ^bb0(%a: f32, %b: f32):
    %p = math.floor %a : f32
    %q = math.ceil %b : f32
    %before = arith.cmpf olt, %q, %p : f32
    tir_graph.yield %before : i1
  }
  return %y : tensor<9xf32>
}

// CHECK-LABEL: @positions_need_no_gather
// CHECK: %[[AT:.*]] = tir_graph.argsort
// CHECK: return %[[AT]]
func.func @positions_need_no_gather(%x: tensor<2x9xf32>) -> tensor<2x9xi32> {
  %row = tensor.empty() : tensor<9xi32>
  %numbers = linalg.map outs(%row : tensor<9xi32>) (%old: i32) {
    %i = linalg.index 0 : index
    %number = arith.index_cast %i : index to i32
    linalg.yield %number : i32
  }
  %all = tensor.empty() : tensor<2x9xi32>
  %iota = linalg.broadcast ins(%numbers : tensor<9xi32>) outs(%all : tensor<2x9xi32>) dimensions = [0]
  %y:2 = tir_graph.sort %x, %iota dimension 1 : tensor<2x9xf32>, tensor<2x9xi32>
  return %y#1 : tensor<2x9xi32>
}
