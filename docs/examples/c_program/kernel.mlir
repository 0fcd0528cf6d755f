// softmax(x @ w), for any sizes.

!matrix = tensor<?x?xf32>

func.func @classify(%x: !matrix {tir.name = "x"}, %w: !matrix {tir.name = "w"}) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : !matrix
  %classes = tensor.dim %w, %c1 : !matrix
  %empty = tensor.empty(%rows, %classes) : !matrix
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !matrix) -> !matrix
  %logits = linalg.matmul ins(%x, %w : !matrix, !matrix) outs(%zeros : !matrix) -> !matrix
  %scores = linalg.softmax dimension(1) ins(%logits : !matrix) outs(%empty : !matrix) -> !matrix
  return %scores : !matrix
}
