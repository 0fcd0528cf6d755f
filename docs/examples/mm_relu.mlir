// C = max(A @ B, 0), as plain loops.

func.func @mm_relu(%A: memref<128x128xf32>, %B: memref<128x128xf32>,
                   %C: memref<128x128xf32>) {
  %zero = arith.constant 0.0 : f32
  %Y = tir.alloc_buffer "Y" : memref<128x128xf32>
  tir.for %i in 128 {
    tir.for %j in 128 {
      tir.for %k in 128 {
        tir.block "Y" (spatial %vi in 128 = %i, spatial %vj in 128 = %j,
                       reduce %vk in 128 = %k) {
          tir.init {
            tir.store %zero, %Y[%vi, %vj] : memref<128x128xf32>
          }
          %y = tir.load %Y[%vi, %vj] : memref<128x128xf32>
          %a = tir.load %A[%vi, %vk] : memref<128x128xf32>
          %b = tir.load %B[%vk, %vj] : memref<128x128xf32>
          %product = arith.mulf %a, %b : f32
          %sum = arith.addf %y, %product : f32
          tir.store %sum, %Y[%vi, %vj] : memref<128x128xf32>
        }
      }
    }
  }
  tir.for %i in 128 {
    tir.for %j in 128 {
      tir.block "C" (spatial %vi in 128 = %i, spatial %vj in 128 = %j) {
        %y = tir.load %Y[%vi, %vj] : memref<128x128xf32>
        %relu = arith.maximumf %y, %zero : f32
        tir.store %relu, %C[%vi, %vj] : memref<128x128xf32>
      }
    }
  }
  return
}
