// The schedule of the TensorIR tutorial, for mm_relu.mlir: four sums at a time,
// each passed through the ReLU as soon as it is complete.

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %Y = transform.tir.get_block "Y" in %root
    %i, %j, %k = transform.tir.get_loops %Y
    %j0, %j1 = transform.tir.split %j by [?, 4]
    transform.tir.reorder %j0, %k, %j1
    %C = transform.tir.get_block "C" in %root
    transform.tir.reverse_compute_at %C at %j0
    %init = transform.tir.decompose_reduction %Y at %k
    transform.yield
  }
}
