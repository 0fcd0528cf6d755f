// abs(x @ w). dense.jsonl has records for it.

func.func @dense(%x: tensor<20x32xf32>, %w: tensor<32x40xf32>) -> tensor<20x40xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<20x40xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<20x40xf32>) -> tensor<20x40xf32>
  %sums = linalg.matmul ins(%x, %w : tensor<20x32xf32>, tensor<32x40xf32>)
                        outs(%start : tensor<20x40xf32>) -> tensor<20x40xf32>
  %y = math.absf %sums : tensor<20x40xf32>
  return %y : tensor<20x40xf32>
}
