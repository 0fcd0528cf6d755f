// C = A @ B, on sizes that no tile divides.

func.func @matmul(%A: memref<1000x777xf32>, %B: memref<777x513xf32>,
                  %C: memref<1000x513xf32>) {
  %zero = arith.constant 0.0 : f32
  tir.for %i in 1000 {
    tir.for %j in 513 {
      tir.for %k in 777 {
        tir.block "C" (spatial %vi in 1000 = %i, spatial %vj in 513 = %j,
                       reduce %vk in 777 = %k) {
          tir.init {
            tir.store %zero, %C[%vi, %vj] : memref<1000x513xf32>
          }
          %c = tir.load %C[%vi, %vj] : memref<1000x513xf32>
          %a = tir.load %A[%vi, %vk] : memref<1000x777xf32>
          %b = tir.load %B[%vk, %vj] : memref<777x513xf32>
          %product = arith.mulf %a, %b : f32
          %sum = arith.addf %c, %product : f32
          tir.store %sum, %C[%vi, %vj] : memref<1000x513xf32>
        }
      }
    }
  }
  return
}
