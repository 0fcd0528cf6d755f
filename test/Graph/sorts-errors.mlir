// RUN: tir-opt %s --split-input-file --verify-diagnostics

func.func @dimension(%x: tensor<4xf32>) {
  // expected-error @+1 {{has no dimension -1: the rank is 1}}
  %y = tir_graph.sort %x dimension -1 : tensor<4xf32>
  return
}

// -----

func.func @unsigned(%x: tensor<4xui8>) {
  // expected-error @+1 {{signless integer, index or supported float}}
  %y = tir_graph.sort %x dimension 0 : tensor<4xui8>
  return
}

// -----

func.func @shapes(%x: tensor<4xf32>, %v: tensor<5xf32>) {
  // expected-error @+1 {{requires the same shape for all operands}}
  %y:2 = tir_graph.sort %x, %v dimension 0 : tensor<4xf32>, tensor<5xf32>
  return
}

// -----

func.func @nothing() {
  // expected-error @+1 {{expected 1 or more operands}}
  "tir_graph.sort"() <{dimension = 0}> ({}) : () -> ()
  return
}

// -----

func.func @keys(%x: tensor<4xi32>) {
  // expected-error @+1 {{cannot have total_order with keys of 'i32'}}
  %y = tir_graph.sort %x dimension 0 {total_order} : tensor<4xi32>
  return
}

// -----

func.func @two_orders(%x: tensor<4xi1>) {
  // expected-error @+1 {{takes its order from a region or from attributes, and not from both}}
  %y = tir_graph.sort %x dimension 0 {descending} : tensor<4xi1> {
  ^bb0(%a: i1, %b: i1):
    tir_graph.yield %a : i1
  }
  return
}

// -----

func.func @lookup(%x: tensor<4xindex>, %table: tensor<4xi1>) {
  // expected-error @+1 {{needs a region that only computes on scalars, and cannot take 'tensor.extract'}}
  %y = tir_graph.sort %x dimension 0 : tensor<4xindex> {
  ^bb0(%a: index, %b: index):
    %before = tensor.extract %table[%a] : tensor<4xi1>
    tir_graph.yield %before : i1
  }
  return
}

// -----

func.func @narrow_scan(%x: tensor<4xf16>) {
  // expected-error @+1 {{needs a region of the type '(f32, f32) -> f32'}}
  %y = tir_graph.scan %x dimension 0 : tensor<4xf16> {
  ^bb0(%a: f16, %b: f16):
    tir_graph.yield %a : f16
  }
  return
}

// -----

func.func @too_many(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot take 5 of 4 elements}}
  %y:2 = tir_graph.top_k %x dimension 0 : tensor<4xf32> -> tensor<5xf32>, tensor<5xi32>
  return
}

// -----

func.func @no_k(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs k as an operand exactly if that size is dynamic}}
  %y:2 = tir_graph.top_k %x dimension 0 : tensor<4xf32> -> tensor<?xf32>, tensor<?xi32>
  return
}

// -----

func.func @rows(%x: tensor<3x4xf32>) {
  // expected-error @+1 {{must give two results with the shape of its input, but for k along its dimension}}
  %y:2 = tir_graph.top_k %x dimension 1 : tensor<3x4xf32> -> tensor<2xf32>, tensor<2xi32>
  return
}

// -----

func.func @two_keys(%x: memref<4xf32>, %at: memref<4xi32>) {
  // expected-error @+1 {{needs one input, or several and a comparator}}
  tir_graph.argsort ins(%x, %x : memref<4xf32>, memref<4xf32>) outs(%at : memref<4xi32>)
  return
}

// -----

func.func @positions(%x: memref<4xf32>) {
  // expected-error @+1 {{needs rows of i32 for its positions}}
  tir_graph.argsort ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

// -----

func.func @mixed(%x: tensor<4xf32>, %at: memref<4xi32>) {
  // expected-error @+1 {{needs all tensors or all memrefs, of one rank}}
  tir_graph.argsort ins(%x : tensor<4xf32>) outs(%at : memref<4xi32>)
  return
}

// -----

func.func @combiner(%x: tensor<f32>) {
  // expected-error @+1 {{needs a region of the type '(f32, f32) -> f32'}}
  %y = tir_graph.scatter %x into %x : tensor<f32>, tensor<f32> {
    tir_graph.yield
  } combine {
  ^bb0(%old: f32):
    tir_graph.yield %old : f32
  }
  return
}
