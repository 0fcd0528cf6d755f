// RUN: tir-opt %s --split-input-file --verify-diagnostics

func.func @dimensions(%x: tensor<4x8xf32>, %e: f32) {
  // expected-error @+1 {{needs some dimensions of its input, in rising order}}
  %y:3 = tir_graph.norm %x, %e dimensions [2] : tensor<4x8xf32>, f32 -> tensor<4x8xf32>, tensor<4xf32>, tensor<4xf32>
  return
}

// -----

func.func @narrow(%x: tensor<8xf16>, %e: f32) {
  // expected-error @+1 {{must give 'tensor<8xf32>', 'tensor<f32>', 'tensor<f32>'}}
  %y:3 = tir_graph.norm %x, %e dimensions [0] : tensor<8xf16>, f32 -> tensor<8xf16>, tensor<f32>, tensor<f32>
  return
}

// -----

func.func @epsilon(%x: tensor<8xf32>, %e: f64) {
  // expected-error @+1 {{needs an epsilon of 'f32'}}
  %y:3 = tir_graph.norm %x, %e dimensions [0] : tensor<8xf32>, f64 -> tensor<8xf32>, tensor<f32>, tensor<f32>
  return
}

// -----

func.func @subscripts(%row: tensor<8xf32>, %cache: tensor<4x8xf32>) {
  // expected-error @+1 {{needs a region of the type '(index) -> (index, index)'}}
  %y = tir_graph.scatter %row into %cache : tensor<8xf32>, tensor<4x8xf32> {
  ^bb0(%i: index):
    tir_graph.yield %i : index
  }
  return
}

// -----

func.func @elements(%x: tensor<complex<f16>>) {
  // expected-error @+1 {{cannot store elements of 'complex<f16>'}}
  %y = tir_graph.scatter %x into %x : tensor<complex<f16>>, tensor<complex<f16>> {
    tir_graph.yield
  }
  return
}

// -----

#e = affine_map<(n, s, e) -> (e)>
#n = affine_map<(n, s, e) -> (n)>
#se = affine_map<(n, s, e) -> (s, e)>
func.func @value_of_depth(%q: tensor<8xf32>, %k: tensor<7x8xf32>) {
  // expected-error @+1 {{operand 2 has the map}}
  %y = tir_graph.attention {indexing_maps = [#e, #se, #se, #n]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x8xf32>, tensor<7x8xf32>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}

// -----

#e = affine_map<(s, n, e) -> (e)>
#n = affine_map<(s, n, e) -> (n)>
#se = affine_map<(s, n, e) -> (s, e)>
#sn = affine_map<(s, n, e) -> (s, n)>
func.func @order(%q: tensor<8xf32>, %k: tensor<7x8xf32>) {
  // expected-error @+1 {{needs a loop for each dimension of its result, in order}}
  %y = tir_graph.attention {indexing_maps = [#e, #se, #sn, #n]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x8xf32>, tensor<7x8xf32>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}

// -----

#e = affine_map<(n, s, e) -> (e)>
#n = affine_map<(n, s, e) -> (n)>
#se = affine_map<(n, s, e) -> (s, e)>
#sn = affine_map<(n, s, e) -> (s, n)>
func.func @types(%q: tensor<8xf32>, %k: tensor<7x8xf64>) {
  // expected-error @+1 {{computes in 'f32', and cannot take 'tensor<7x8xf64>'}}
  %y = tir_graph.attention {indexing_maps = [#e, #se, #sn, #n]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x8xf64>, tensor<7x8xf64>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}

// -----

func.func @count(%q: tensor<8xf32>, %k: tensor<7x8xf32>) {
  // expected-error @+1 {{needs an indexing map for each operand}}
  %y = tir_graph.attention {indexing_maps = [affine_map<(n, s, e) -> (n)>]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x8xf32>, tensor<7x8xf32>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}

// -----

func.func @rank(%q: tensor<8xf32>, %k: tensor<7x8xf32>) {
  // expected-error @+1 {{with a result for each of its dimensions}}
  %y = tir_graph.attention {indexing_maps = [affine_map<(n, s, e) -> (e)>,
         affine_map<(n, s, e) -> (s)>,
         affine_map<(n, s, e) -> (s, n)>,
         affine_map<(n, s, e) -> (n)>]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x8xf32>, tensor<7x8xf32>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}

// -----

func.func @depth(%q: tensor<8xf32>, %k: tensor<7x8xf32>) {
  // expected-error @+1 {{one that is just the depth}}
  %y = tir_graph.attention {indexing_maps = [affine_map<(n, s, e) -> (0)>,
         affine_map<(n, s, e) -> (s, 0)>,
         affine_map<(n, s, e) -> (s, n)>,
         affine_map<(n, s, e) -> (n)>]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x8xf32>, tensor<7x8xf32>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}

// -----

func.func @sizes(%q: tensor<8xf32>, %k: tensor<7x9xf32>) {
  // expected-error @+1 {{to be 8, but found 9}}
  %y = tir_graph.attention {indexing_maps = [affine_map<(n, s, e) -> (e)>,
         affine_map<(n, s, e) -> (s, e)>,
         affine_map<(n, s, e) -> (s, n)>,
         affine_map<(n, s, e) -> (n)>]}
      ins(%q, %k, %k : tensor<8xf32>, tensor<7x9xf32>, tensor<7x9xf32>) outs(%q : tensor<8xf32>) {
  ^bb0(%product: f32, %s: index):
    tir_graph.yield %product : f32
  } -> tensor<8xf32>
  return
}
