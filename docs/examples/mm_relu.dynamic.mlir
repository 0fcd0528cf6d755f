// mm_relu.mlir for matrices of any size. It takes the same schedules.

func.func @mm_relu(%A: memref<?x?xf32>, %B: memref<?x?xf32>, %C: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %M = memref.dim %A, %c0 : memref<?x?xf32>
  %K = memref.dim %A, %c1 : memref<?x?xf32>
  %N = memref.dim %B, %c1 : memref<?x?xf32>

  // B is K x N, and C is M x N.
  %KxN = shape.from_extents %K, %N : index, index
  %MxN = shape.from_extents %M, %N : index, index
  %B_shape = shape.shape_of %B : memref<?x?xf32> -> !shape.shape
  %C_shape = shape.shape_of %C : memref<?x?xf32> -> !shape.shape
  %B_fits = shape.cstr_eq %B_shape, %KxN {error = "B must be K x N"} : !shape.shape, !shape.shape
  %C_fits = shape.cstr_eq %C_shape, %MxN {error = "C must be M x N"} : !shape.shape, !shape.shape
  %all_fit = shape.assuming_all %B_fits, %C_fits

  shape.assuming %all_fit {
    %zero = arith.constant 0.0 : f32
    // With K = 0 the block "Y" never runs, and neither does its init.
    %has_terms = arith.cmpi sgt, %K, %c0 : index
    %Y = tir.alloc_buffer "Y" (%M, %N) : memref<?x?xf32>
    tir.for %i in %M {
      tir.for %j in %N {
        tir.for %k in %K {
          tir.block "Y" (spatial %vi in %M = %i, spatial %vj in %N = %j,
                         reduce %vk in %K = %k) {
            tir.init {
              tir.store %zero, %Y[%vi, %vj] : memref<?x?xf32>
            }
            %y = tir.load %Y[%vi, %vj] : memref<?x?xf32>
            %a = tir.load %A[%vi, %vk] : memref<?x?xf32>
            %b = tir.load %B[%vk, %vj] : memref<?x?xf32>
            %product = arith.mulf %a, %b : f32
            %sum = arith.addf %y, %product : f32
            tir.store %sum, %Y[%vi, %vj] : memref<?x?xf32>
          }
        }
      }
    }
    tir.for %i in %M {
      tir.for %j in %N {
        tir.block "C" (spatial %vi in %M = %i, spatial %vj in %N = %j) {
          %y = tir.load %Y[%vi, %vj] : memref<?x?xf32>
          %sum = arith.select %has_terms, %y, %zero : f32
          %relu = arith.maximumf %sum, %zero : f32
          tir.store %relu, %C[%vi, %vj] : memref<?x?xf32>
        }
      }
    }
  }
  return
}
