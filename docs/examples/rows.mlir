// Three constraints: one that needs a check, one that repeats it, and one that
// follows from it.

func.func @rows(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> index {
  %sa = shape.shape_of %a : tensor<?x4xf32> -> !shape.shape
  %sb = shape.shape_of %b : tensor<?x4xf32> -> !shape.shape
  %w0 = shape.cstr_eq %sa, %sb : !shape.shape, !shape.shape
  %w1 = shape.cstr_eq %sb, %sa : !shape.shape, !shape.shape
  %w2 = shape.cstr_broadcastable %sa, %sb : !shape.shape, !shape.shape
  %all = shape.assuming_all %w0, %w1, %w2
  %rows = shape.assuming %all -> index {
    %c0 = arith.constant 0 : index
    %n = tensor.dim %b, %c0 : tensor<?x4xf32>
    shape.assuming_yield %n : index
  }
  return %rows : index
}
