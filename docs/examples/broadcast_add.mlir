// a + b for two matrices, with NumPy's broadcasting.

func.func @add(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %a_shape = shape.shape_of %a : tensor<?x?xf32> -> tensor<2xindex>
  %b_shape = shape.shape_of %b : tensor<?x?xf32> -> tensor<2xindex>
  %fits = shape.cstr_broadcastable %a_shape, %b_shape : tensor<2xindex>, tensor<2xindex>

  %sum = shape.assuming %fits -> tensor<?x?xf32> {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %shape = shape.broadcast %a_shape, %b_shape
        : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
    %rows = tensor.extract %shape[%c0] : tensor<2xindex>
    %columns = tensor.extract %shape[%c1] : tensor<2xindex>
    %result = tensor.generate %rows, %columns {
    ^bb0(%i: index, %j: index):
      %x = func.call @stretched(%a, %i, %j) : (tensor<?x?xf32>, index, index) -> f32
      %y = func.call @stretched(%b, %i, %j) : (tensor<?x?xf32>, index, index) -> f32
      %z = arith.addf %x, %y : f32
      tensor.yield %z : f32
    } : tensor<?x?xf32>
    shape.assuming_yield %result : tensor<?x?xf32>
  }
  return %sum : tensor<?x?xf32>
}

// t[i, j], where a size of 1 stretches to any index.
func.func private @stretched(%t: tensor<?x?xf32>, %i: index, %j: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rows = tensor.dim %t, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %t, %c1 : tensor<?x?xf32>
  %one_row = arith.cmpi eq, %rows, %c1 : index
  %one_column = arith.cmpi eq, %columns, %c1 : index
  %row = arith.select %one_row, %c0, %i : index
  %column = arith.select %one_column, %c0, %j : index
  %x = tensor.extract %t[%row, %column] : tensor<?x?xf32>
  return %x : f32
}
