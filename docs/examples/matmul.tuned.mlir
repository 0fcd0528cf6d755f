// A BLAS-style schedule for matmul.mlir. The loops come out as:
//
//   parallel i0        bands of 252 rows, whose part of A stays in the L2 cache
//     k0               blocks of K, so that a panel of B stays in the L1 cache
//       j0             panels of B, 2 vectors wide; each is packed here
//         i1           register tiles of 6 rows; each is loaded and stored here
//           k1, unrolled i2, vectorized j1

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %width = transform.tir.vector_lanes f32 registers 2

    %C = transform.tir.get_block "C" in %root
    %i, %j, %k = transform.tir.get_loops %C
    %i0, %i1, %i2 = transform.tir.split %i by [?, 42, 6]
    %j0, %j1 = transform.tir.split %j by [?, %width]
    %k0, %k1 = transform.tir.split %k by [?, 200]
    transform.tir.reorder %i0, %k0, %j0, %i1, %k1, %i2, %j1
    transform.tir.parallel %i0
    transform.tir.unroll %i2
    transform.tir.vectorize %j1

    // Each thread packs its own panels: the cache is private to j0.
    %pack = transform.tir.cache_read %C[1] local at %j0
    %p:5 = transform.tir.get_loops %pack
    transform.tir.vectorize %p#4

    // The tile holds the sums of earlier K blocks, so it is filled first.
    %store = transform.tir.cache_write %C[0] local at %i1
    %s:6 = transform.tir.get_loops %store
    transform.tir.unroll %s#4
    transform.tir.vectorize %s#5
    %fill = transform.tir.get_block "C_local_fill" in %root
    %f:6 = transform.tir.get_loops %fill
    transform.tir.unroll %f#4
    transform.tir.vectorize %f#5

    // Runs only in the first K block.
    %init = transform.tir.decompose_reduction %C at %k1
    transform.yield
  }
}
