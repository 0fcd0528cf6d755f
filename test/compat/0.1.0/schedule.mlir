// For program.mlir.

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %S = transform.tir.get_block "S" in %root
    %i, %j, %k = transform.tir.get_loops %S
    %i0, %i1 = transform.tir.split %i by [?, 3]
    transform.tir.reorder %i0, %k, %i1, %j
    transform.tir.unroll %i1
    transform.tir.vectorize %j
    %init = transform.tir.decompose_reduction %S at %k
    transform.yield
  }
}
