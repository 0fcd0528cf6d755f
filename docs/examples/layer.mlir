// softmax(x @ w + bias), with no schedule.

!in = tensor<128x256xf32>
!out = tensor<128x100xf32>

func.func @layer(%x: !in, %w: tensor<256x100xf32>, %bias: tensor<100xf32>) -> !out {
  %empty = tensor.empty() : !out
  %start = linalg.broadcast ins(%bias : tensor<100xf32>) outs(%empty : !out) dimensions = [0]
  %logits = linalg.matmul ins(%x, %w : !in, tensor<256x100xf32>) outs(%start : !out) -> !out
  %y = linalg.softmax dimension(1) ins(%logits : !out) outs(%empty : !out) -> !out
  return %y : !out
}
