// A schedule for mm_relu.mlir that would change the result, and is refused.

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %Y = transform.tir.get_block "Y" in %root
    %i, %j, %k = transform.tir.get_loops %Y
    transform.tir.parallel %k
    transform.yield
  }
}
