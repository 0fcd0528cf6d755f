// Every op of the dialect. Y = max(X @ W, 0), but its first row is -1, and N = 3 * row + 1.

func.func @layer(%X: memref<?x8xf32> {tir.name = "X", tir.size_names = ["n", ""]},
                 %W: memref<8x12xf32> {tir.name = "W", tir.read_only},
                 %Y: memref<?x12xf32> {tir.name = "Y"},
                 %N: memref<6xindex> {tir.name = "N"})
    attributes {tir.attrs = {global_symbol = "layer"}} {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %mark = arith.constant -1.0 : f32
  %n = memref.dim %X, %c0 : memref<?x8xf32>
  %rows = memref.dim %Y, %c0 : memref<?x12xf32>
  %fits = arith.cmpi eq, %n, %rows : index
  tir.check %fits, "Y has {} rows, and X has {}" (%rows, %n : index, index)
  %counts = arith.cmpi sge, %n, %c0 : index
  tir.assume %counts

  %S = tir.alloc_buffer "S" local (%n) : memref<?x12xf32>
  tir.for %i in %n {
    tir.for %j in 12 {
      tir.for %k in 8 {
        tir.block "S" (spatial %vi in %n = %i, spatial %vj in 12 = %j, reduce %vk in 8 = %k) {
          tir.init {
            tir.store %zero, %S[%vi, %vj] : memref<?x12xf32>
          }
          %s = tir.load %S[%vi, %vj] : memref<?x12xf32>
          %x = tir.load %X[%vi, %vk] : memref<?x8xf32>
          %w = tir.load %W[%vk, %vj] : memref<8x12xf32>
          %product = arith.mulf %x, %w : f32
          %sum = arith.addf %s, %product : f32
          tir.store %sum, %S[%vi, %vj] : memref<?x12xf32>
        }
      }
    }
  }
  tir.for parallel %i in %n {
    tir.for vectorized %j in 12 {
      tir.block "Y" (spatial %vi in %n = %i, spatial %vj in 12 = %j) {
        tir.if (%vi >= 1) {
          %s = tir.load %S[%vi, %vj] : memref<?x12xf32>
          %y = arith.maximumf %s, %zero : f32
          tir.store %y, %Y[%vi, %vj] : memref<?x12xf32>
        } else {
          tir.store %mark, %Y[%vi, %vj] : memref<?x12xf32>
        }
      }
    }
  }
  tir.for bound "blockIdx.x" %outer in 2 {
    tir.for unrolled %inner in 4 {
      tir.block "N" (spatial %v in 6 = %outer * 4 + %inner) where (%outer * 4 + %inner < 6) {
        %number = tir.index %v * 3 + 1
        tir.store %number, %N[%v] : memref<6xindex>
      }
    }
  }
  return
}
