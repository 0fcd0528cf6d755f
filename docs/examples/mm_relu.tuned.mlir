// A register-tiled schedule for mm_relu.mlir.
//
// A tile of 6 rows by 2 vectors takes 12 registers: enough independent sums to
// keep two FMA units busy, and few enough for the 16 registers of AVX2.

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %width = transform.tir.vector_lanes f32 registers 2

    %Y = transform.tir.get_block "Y" in %root
    %i, %j, %k = transform.tir.get_loops %Y
    %i0, %i1 = transform.tir.split %i by [?, 6]
    %j0, %j1 = transform.tir.split %j by [?, %width]
    transform.tir.reorder %j0, %i0, %k, %i1, %j1
    transform.tir.unroll %i1
    transform.tir.vectorize %j1

    // Pack the panel of B that all tiles of a column use.
    %pack = transform.tir.cache_read %Y[1] local at %j0
    %pack_j0, %pack_k, %pack_j = transform.tir.get_loops %pack
    transform.tir.vectorize %pack_j

    // With the ReLU in the tile's loop, Y shrinks to one tile: the registers.
    %C = transform.tir.get_block "C" in %root
    transform.tir.reverse_compute_at %C at %i0
    %C_j0, %C_i0, %C_i, %C_j = transform.tir.get_loops %C
    transform.tir.unroll %C_i
    transform.tir.vectorize %C_j

    %init = transform.tir.decompose_reduction %Y at %k
    transform.yield
  }
}
