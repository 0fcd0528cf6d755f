// Fails in a callee and in a thread, with two buffers of 4 MiB live.

func.func private @inner(%X: memref<1048576xi32>, %limit: index) {
  %one = arith.constant 1 : i32
  tir.for parallel %i in 4 {
    %T = tir.alloc_buffer "T" : memref<1048576xi32>
    tir.for %j in 1048576 {
      tir.store %one, %T[%j] : memref<1048576xi32>
    }
    %ok = arith.cmpi ne, %i, %limit : index
    tir.check %ok, "iteration {} failed" (%i : index)
    %t = tir.load %T[%limit * 1000] : memref<1048576xi32>
    tir.store %t, %X[%i] : memref<1048576xi32>
  }
  return
}

func.func @fails() {
  %three = arith.constant 3 : index
  %X = tir.alloc_buffer "X" : memref<1048576xi32>
  call @inner(%X, %three) : (memref<1048576xi32>, index) -> ()
  return
}
