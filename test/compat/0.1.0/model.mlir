// softmax(x @ w) @ v. libmodel.so is made from it. tuning.jsonl has records for it, with made-up times.

func.func @model(%x: tensor<20x32xf32>, %w: tensor<32x40xf32>, %v: tensor<40x300xf32>)
    -> tensor<20x300xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<20x40xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<20x40xf32>) -> tensor<20x40xf32>
  %scores = linalg.matmul ins(%x, %w : tensor<20x32xf32>, tensor<32x40xf32>)
                          outs(%start : tensor<20x40xf32>) -> tensor<20x40xf32>
  %shares = linalg.softmax dimension(1) ins(%scores : tensor<20x40xf32>)
                           outs(%empty : tensor<20x40xf32>) -> tensor<20x40xf32>
  %wide = tensor.empty() : tensor<20x300xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%wide : tensor<20x300xf32>) -> tensor<20x300xf32>
  %y = linalg.matmul ins(%shares, %v : tensor<20x40xf32>, tensor<40x300xf32>)
                     outs(%zeros : tensor<20x300xf32>) -> tensor<20x300xf32>
  return %y : tensor<20x300xf32>
}
