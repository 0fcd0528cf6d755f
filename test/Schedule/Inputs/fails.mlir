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

// Tensors of 4 MiB, made in a loop and in a callee, beside a memref that the
// program frees itself.
func.func private @make() -> memref<1048576xi32> {
  %M = memref.alloc() : memref<1048576xi32>
  return %M : memref<1048576xi32>
}

func.func private @twice(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = tensor.concat dim(0) %x, %x : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

func.func private @grow() -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %n = arith.constant 131072 : index
  %one = arith.constant 1 : i32
  %M = call @make() : () -> memref<1048576xi32>
  memref.store %one, %M[%c0] : memref<1048576xi32>
  %item = memref.load %M[%c0] : memref<1048576xi32>
  memref.dealloc %M : memref<1048576xi32>
  %start = tensor.splat %item[%n] : tensor<?xi32>
  %all = scf.for %i = %c0 to %c3 step %c1 iter_args(%x = %start) -> tensor<?xi32> {
    %y = func.call @twice(%x) : (tensor<?xi32>) -> tensor<?xi32>
    scf.yield %y : tensor<?xi32>
  }
  return %all : tensor<?xi32>
}

func.func @tensors() -> tensor<*xi32> {
  %x = call @grow() : () -> tensor<?xi32>
  %y = tensor.cast %x : tensor<?xi32> to tensor<*xi32>
  return %y : tensor<*xi32>
}

func.func @constraint_fails() {
  %x = call @grow() : () -> tensor<?xi32>
  %shape = shape.shape_of %x : tensor<?xi32> -> tensor<1xindex>
  %five = shape.const_shape [5] : tensor<1xindex>
  %w = shape.cstr_eq %shape, %five : tensor<1xindex>, tensor<1xindex>
  return
}
