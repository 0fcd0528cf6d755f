// A script for layer.mlir, with upstream's steps and then one of tir's.

!op = !transform.any_op

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !op) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
    %tile, %loop = transform.structured.tile_using_forall %matmul tile_sizes [32] : (!op) -> (!op, !op)

    // Here linalg is imported, and %tile becomes a handle to a block.
    %i, %j, %k = transform.tir.get_loops %tile
    transform.tir.reorder %k, %j
    transform.tir.vectorize %j
    transform.yield
  }
}
