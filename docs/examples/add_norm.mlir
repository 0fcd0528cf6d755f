// A residual connection and an RMS norm, for any number of rows.

!all = tensor<?x64xf32>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @main(%x: !all, %y: !all) -> !all {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %count = arith.constant 64.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %rows = tensor.dim %x, %c0 : !all
  %empty = tensor.empty(%rows) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>

  %h = linalg.add ins(%x, %y : !all, !all) outs(%x : !all) -> !all
  %squares = arith.mulf %h, %h : !all
  %sums = linalg.reduce { arith.addf } ins(%squares : !all) outs(%zeros : tensor<?xf32>) dimensions = [1]
  %z = linalg.generic {indexing_maps = [#all, #row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%h, %sums : !all, tensor<?xf32>) outs(%x : !all) {
  ^bb0(%element: f32, %sum: f32, %unused: f32):
    %mean = arith.divf %sum, %count : f32
    %safe = arith.addf %mean, %epsilon : f32
    %scale = math.rsqrt %safe : f32
    %result = arith.mulf %element, %scale : f32
    linalg.yield %result : f32
  } -> !all
  return %z : !all
}
