// The 40 likeliest tokens of each row, and their running probability.
!logits = tensor<4x32000xf32>
!best = tensor<4x40xf32>
!tokens = tensor<4x40xi32>

func.func @sample(%logits: !logits) -> (!best, !tokens) {
  %best, %tokens = tir_graph.top_k %logits dimension 1 : !logits -> !best, !tokens
  %empty = tensor.empty() : !best
  %shares = linalg.softmax dimension(1) ins(%best : !best) outs(%empty : !best) -> !best
  %running = tir_graph.scan %shares dimension 1 : !best {
  ^bb0(%sum: f32, %next: f32):
    %new = arith.addf %sum, %next : f32
    tir_graph.yield %new : f32
  }
  return %running, %tokens : !best, !tokens
}
