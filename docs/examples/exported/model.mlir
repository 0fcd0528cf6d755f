#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d1, 0, 0)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map4 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map5 = affine_map<(d0, d1, d2) -> (d2)>
#map6 = affine_map<(d0, d1) -> (d1)>
#map7 = affine_map<(d0, d1) -> (d0, d1)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
#map10 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map11 = affine_map<(d0, d1, d2) -> (d0, d2)>
module {
  func.func @main(%arg0: tensor<1x3x24x24xf32>) -> tensor<1x10xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant 0.000000e+00 : f64
    %cst_2 = arith.constant 1.000000e+00 : f32
    %cst_3 = arith.constant 5.000000e-01 : f32
    %cst_4 = arith.constant dense_resource<torch_tensor_10_torch.float32> : tensor<10xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_10_16_torch.float32> : tensor<10x16xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_16_torch.float32_7> : tensor<16xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_16_24_torch.float32> : tensor<16x24xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_24_torch.float32> : tensor<24xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_24_16_torch.float32> : tensor<24x16xf32>
    %cst_10 = arith.constant 0.35355339059327379 : f64
    %cst_11 = arith.constant dense_resource<torch_tensor_48_torch.float32> : tensor<48xf32>
    %cst_12 = arith.constant dense_resource<torch_tensor_48_16_torch.float32> : tensor<48x16xf32>
    %cst_13 = arith.constant dense_resource<torch_tensor_16_torch.float32_6> : tensor<16xf32>
    %cst_14 = arith.constant dense_resource<torch_tensor_16_torch.float32_5> : tensor<16xf32>
    %cst_15 = arith.constant dense_resource<torch_tensor_16_torch.float32_4> : tensor<16xf32>
    %cst_16 = arith.constant dense_resource<torch_tensor_16_torch.float32_3> : tensor<16xf32>
    %cst_17 = arith.constant 1.000000e-05 : f64
    %cst_18 = arith.constant dense_resource<torch_tensor_16_torch.float32_2> : tensor<16xf32>
    %cst_19 = arith.constant dense_resource<torch_tensor_16_torch.float32_1> : tensor<16xf32>
    %cst_20 = arith.constant dense_resource<torch_tensor_16_3_3_3_torch.float32> : tensor<16x3x3x3xf32>
    %cst_21 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_22 = arith.constant 1.600000e+01 : f64
    %cst_23 = arith.constant 1.600000e+01 : f32
    %cst_24 = arith.constant 1.41421354 : f32
    %cst_25 = arith.constant 3.600000e+01 : f32
    %padded = tensor.pad %arg0 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x3x24x24xf32> to tensor<1x3x26x26xf32>
    %0 = tensor.empty() : tensor<1x16x24x24xf32>
    %broadcasted = linalg.broadcast ins(%cst_21 : tensor<16xf32>) outs(%0 : tensor<1x16x24x24xf32>) dimensions = [0, 2, 3] 
    %1 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %cst_20 : tensor<1x3x26x26xf32>, tensor<16x3x3x3xf32>) outs(%broadcasted : tensor<1x16x24x24xf32>) -> tensor<1x16x24x24xf32>
    %2 = tensor.empty() : tensor<16xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_18 : tensor<16xf32>) outs(%2 : tensor<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.truncf %cst_17 : f64 to f32
      %91 = arith.addf %in, %90 : f32
      linalg.yield %91 : f32
    } -> tensor<16xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%3 : tensor<16xf32>) outs(%2 : tensor<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = math.rsqrt %in : f32
      linalg.yield %90 : f32
    } -> tensor<16xf32>
    %expanded = tensor.expand_shape %cst_19 [[0, 1, 2]] output_shape [16, 1, 1] : tensor<16xf32> into tensor<16x1x1xf32>
    %expanded_26 = tensor.expand_shape %4 [[0, 1, 2]] output_shape [16, 1, 1] : tensor<16xf32> into tensor<16x1x1xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%1, %expanded : tensor<1x16x24x24xf32>, tensor<16x1x1xf32>) outs(%0 : tensor<1x16x24x24xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.subf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x16x24x24xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%5, %expanded_26 : tensor<1x16x24x24xf32>, tensor<16x1x1xf32>) outs(%0 : tensor<1x16x24x24xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.mulf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x16x24x24xf32>
    %expanded_27 = tensor.expand_shape %cst_16 [[0, 1, 2]] output_shape [16, 1, 1] : tensor<16xf32> into tensor<16x1x1xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %expanded_27 : tensor<1x16x24x24xf32>, tensor<16x1x1xf32>) outs(%0 : tensor<1x16x24x24xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.mulf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x16x24x24xf32>
    %expanded_28 = tensor.expand_shape %cst_15 [[0, 1, 2]] output_shape [16, 1, 1] : tensor<16xf32> into tensor<16x1x1xf32>
    %8 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%7, %expanded_28 : tensor<1x16x24x24xf32>, tensor<16x1x1xf32>) outs(%0 : tensor<1x16x24x24xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x16x24x24xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%8 : tensor<1x16x24x24xf32>) outs(%0 : tensor<1x16x24x24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.cmpf ugt, %in, %cst : f32
      %91 = arith.select %90, %in, %cst : f32
      linalg.yield %91 : f32
    } -> tensor<1x16x24x24xf32>
    %10 = tensor.empty() : tensor<1x16x6x6xf32>
    %11 = linalg.fill ins(%cst_0 : f32) outs(%10 : tensor<1x16x6x6xf32>) -> tensor<1x16x6x6xf32>
    %12 = tensor.empty() : tensor<4x4xf32>
    %13 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<4> : vector<2xi64>} ins(%9, %12 : tensor<1x16x24x24xf32>, tensor<4x4xf32>) outs(%11 : tensor<1x16x6x6xf32>) -> tensor<1x16x6x6xf32>
    %collapsed = tensor.collapse_shape %13 [[0], [1], [2, 3]] : tensor<1x16x6x6xf32> into tensor<1x16x36xf32>
    %14 = tensor.empty() : tensor<1x36x16xf32>
    %transposed = linalg.transpose ins(%collapsed : tensor<1x16x36xf32>) outs(%14 : tensor<1x36x16xf32>) permutation = [0, 2, 1] 
    %15 = tensor.empty() : tensor<1x36x16xf64>
    %16 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed : tensor<1x36x16xf32>) outs(%15 : tensor<1x36x16xf64>) {
    ^bb0(%in: f32, %out: f64):
      %90 = arith.extf %in : f32 to f64
      linalg.yield %90 : f64
    } -> tensor<1x36x16xf64>
    %17 = tensor.empty() : tensor<1x36x1xf64>
    %18 = linalg.fill ins(%cst_1 : f64) outs(%17 : tensor<1x36x1xf64>) -> tensor<1x36x1xf64>
    %19 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%16 : tensor<1x36x16xf64>) outs(%18 : tensor<1x36x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %90 = arith.addf %in, %out : f64
      linalg.yield %90 : f64
    } -> tensor<1x36x1xf64>
    %20 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%19 : tensor<1x36x1xf64>) outs(%17 : tensor<1x36x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %90 = arith.divf %in, %cst_22 : f64
      linalg.yield %90 : f64
    } -> tensor<1x36x1xf64>
    %21 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16, %20 : tensor<1x36x16xf64>, tensor<1x36x1xf64>) outs(%15 : tensor<1x36x16xf64>) {
    ^bb0(%in: f64, %in_54: f64, %out: f64):
      %90 = arith.subf %in, %in_54 : f64
      linalg.yield %90 : f64
    } -> tensor<1x36x16xf64>
    %22 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%21, %21 : tensor<1x36x16xf64>, tensor<1x36x16xf64>) outs(%15 : tensor<1x36x16xf64>) {
    ^bb0(%in: f64, %in_54: f64, %out: f64):
      %90 = arith.mulf %in, %in_54 : f64
      linalg.yield %90 : f64
    } -> tensor<1x36x16xf64>
    %23 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%22 : tensor<1x36x16xf64>) outs(%18 : tensor<1x36x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %90 = arith.addf %in, %out : f64
      linalg.yield %90 : f64
    } -> tensor<1x36x1xf64>
    %24 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%23 : tensor<1x36x1xf64>) outs(%17 : tensor<1x36x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %90 = arith.divf %in, %cst_22 : f64
      linalg.yield %90 : f64
    } -> tensor<1x36x1xf64>
    %25 = tensor.empty() : tensor<1x36x1xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%24 : tensor<1x36x1xf64>) outs(%25 : tensor<1x36x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %90 = arith.truncf %in : f64 to f32
      linalg.yield %90 : f32
    } -> tensor<1x36x1xf32>
    %27 = linalg.fill ins(%cst : f32) outs(%25 : tensor<1x36x1xf32>) -> tensor<1x36x1xf32>
    %28 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel", "reduction"]} ins(%transposed : tensor<1x36x16xf32>) outs(%27 : tensor<1x36x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.addf %in, %out : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x1xf32>
    %29 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%28 : tensor<1x36x1xf32>) outs(%25 : tensor<1x36x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.divf %in, %cst_23 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x1xf32>
    %30 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%26 : tensor<1x36x1xf32>) outs(%25 : tensor<1x36x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.truncf %cst_17 : f64 to f32
      %91 = arith.addf %in, %90 : f32
      linalg.yield %91 : f32
    } -> tensor<1x36x1xf32>
    %31 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%30 : tensor<1x36x1xf32>) outs(%25 : tensor<1x36x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = math.rsqrt %in : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x1xf32>
    %32 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed, %29 : tensor<1x36x16xf32>, tensor<1x36x1xf32>) outs(%14 : tensor<1x36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.subf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x16xf32>
    %33 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%32, %31 : tensor<1x36x16xf32>, tensor<1x36x1xf32>) outs(%14 : tensor<1x36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.mulf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x16xf32>
    %34 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%33, %cst_14 : tensor<1x36x16xf32>, tensor<16xf32>) outs(%14 : tensor<1x36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.mulf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x16xf32>
    %35 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%34, %cst_13 : tensor<1x36x16xf32>, tensor<16xf32>) outs(%14 : tensor<1x36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x16xf32>
    %collapsed_29 = tensor.collapse_shape %35 [[0, 1], [2]] : tensor<1x36x16xf32> into tensor<36x16xf32>
    %36 = tensor.empty() : tensor<16x48xf32>
    %transposed_30 = linalg.transpose ins(%cst_12 : tensor<48x16xf32>) outs(%36 : tensor<16x48xf32>) permutation = [1, 0] 
    %37 = tensor.empty() : tensor<36x48xf32>
    %38 = linalg.fill ins(%cst : f32) outs(%37 : tensor<36x48xf32>) -> tensor<36x48xf32>
    %39 = linalg.matmul ins(%collapsed_29, %transposed_30 : tensor<36x16xf32>, tensor<16x48xf32>) outs(%38 : tensor<36x48xf32>) -> tensor<36x48xf32>
    %40 = linalg.generic {indexing_maps = [#map6, #map7], iterator_types = ["parallel", "parallel"]} ins(%cst_11 : tensor<48xf32>) outs(%37 : tensor<36x48xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<36x48xf32>
    %41 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%39, %40 : tensor<36x48xf32>, tensor<36x48xf32>) outs(%37 : tensor<36x48xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<36x48xf32>
    %expanded_31 = tensor.expand_shape %41 [[0, 1], [2]] output_shape [1, 36, 48] : tensor<36x48xf32> into tensor<1x36x48xf32>
    %extracted_slice = tensor.extract_slice %expanded_31[0, 0, 0] [1, 36, 16] [1, 1, 1] : tensor<1x36x48xf32> to tensor<1x36x16xf32>
    %extracted_slice_32 = tensor.extract_slice %expanded_31[0, 0, 16] [1, 36, 16] [1, 1, 1] : tensor<1x36x48xf32> to tensor<1x36x16xf32>
    %extracted_slice_33 = tensor.extract_slice %expanded_31[0, 0, 32] [1, 36, 16] [1, 1, 1] : tensor<1x36x48xf32> to tensor<1x36x16xf32>
    %expanded_34 = tensor.expand_shape %extracted_slice [[0], [1], [2, 3]] output_shape [1, 36, 2, 8] : tensor<1x36x16xf32> into tensor<1x36x2x8xf32>
    %42 = tensor.empty() : tensor<1x2x36x8xf32>
    %transposed_35 = linalg.transpose ins(%expanded_34 : tensor<1x36x2x8xf32>) outs(%42 : tensor<1x2x36x8xf32>) permutation = [0, 2, 1, 3] 
    %expanded_36 = tensor.expand_shape %extracted_slice_32 [[0], [1], [2, 3]] output_shape [1, 36, 2, 8] : tensor<1x36x16xf32> into tensor<1x36x2x8xf32>
    %expanded_37 = tensor.expand_shape %extracted_slice_33 [[0], [1], [2, 3]] output_shape [1, 36, 2, 8] : tensor<1x36x16xf32> into tensor<1x36x2x8xf32>
    %transposed_38 = linalg.transpose ins(%expanded_37 : tensor<1x36x2x8xf32>) outs(%42 : tensor<1x2x36x8xf32>) permutation = [0, 2, 1, 3] 
    %43 = tensor.empty() : tensor<1x2x8x36xf32>
    %transposed_39 = linalg.transpose ins(%expanded_36 : tensor<1x36x2x8xf32>) outs(%43 : tensor<1x2x8x36xf32>) permutation = [0, 2, 3, 1] 
    %collapsed_40 = tensor.collapse_shape %transposed_35 [[0, 1], [2], [3]] : tensor<1x2x36x8xf32> into tensor<2x36x8xf32>
    %collapsed_41 = tensor.collapse_shape %transposed_39 [[0, 1], [2], [3]] : tensor<1x2x8x36xf32> into tensor<2x8x36xf32>
    %44 = tensor.empty() : tensor<2x36x36xf32>
    %45 = linalg.fill ins(%cst : f32) outs(%44 : tensor<2x36x36xf32>) -> tensor<2x36x36xf32>
    %46 = linalg.batch_matmul ins(%collapsed_40, %collapsed_41 : tensor<2x36x8xf32>, tensor<2x8x36xf32>) outs(%45 : tensor<2x36x36xf32>) -> tensor<2x36x36xf32>
    %expanded_42 = tensor.expand_shape %46 [[0, 1], [2], [3]] output_shape [1, 2, 36, 36] : tensor<2x36x36xf32> into tensor<1x2x36x36xf32>
    %47 = tensor.empty() : tensor<1x2x36x36xf32>
    %48 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_42 : tensor<1x2x36x36xf32>) outs(%47 : tensor<1x2x36x36xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.truncf %cst_10 : f64 to f32
      %91 = arith.mulf %in, %90 : f32
      linalg.yield %91 : f32
    } -> tensor<1x2x36x36xf32>
    %49 = tensor.empty() : tensor<1x2x36xi64>
    %50 = linalg.fill ins(%c0_i64 : i64) outs(%49 : tensor<1x2x36xi64>) -> tensor<1x2x36xi64>
    %51 = tensor.empty() : tensor<1x2x36xf32>
    %52 = linalg.fill ins(%cst_0 : f32) outs(%51 : tensor<1x2x36xf32>) -> tensor<1x2x36xf32>
    %53:2 = linalg.generic {indexing_maps = [#map1, #map8, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%48 : tensor<1x2x36x36xf32>) outs(%52, %50 : tensor<1x2x36xf32>, tensor<1x2x36xi64>) {
    ^bb0(%in: f32, %out: f32, %out_54: i64):
      %90 = linalg.index 3 : index
      %91 = arith.index_cast %90 : index to i64
      %92 = arith.maximumf %in, %out : f32
      %93 = arith.cmpf ogt, %in, %out : f32
      %94 = arith.select %93, %91, %out_54 : i64
      linalg.yield %92, %94 : f32, i64
    } -> (tensor<1x2x36xf32>, tensor<1x2x36xi64>)
    %expanded_43 = tensor.expand_shape %53#0 [[0], [1], [2, 3]] output_shape [1, 2, 36, 1] : tensor<1x2x36xf32> into tensor<1x2x36x1xf32>
    %54 = linalg.generic {indexing_maps = [#map1, #map9, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%48, %expanded_43 : tensor<1x2x36x36xf32>, tensor<1x2x36x1xf32>) outs(%47 : tensor<1x2x36x36xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.subf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x2x36x36xf32>
    %55 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%54 : tensor<1x2x36x36xf32>) outs(%47 : tensor<1x2x36x36xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = math.exp %in : f32
      linalg.yield %90 : f32
    } -> tensor<1x2x36x36xf32>
    %56 = tensor.empty() : tensor<1x2x36x1xf32>
    %57 = linalg.fill ins(%cst : f32) outs(%56 : tensor<1x2x36x1xf32>) -> tensor<1x2x36x1xf32>
    %58 = linalg.generic {indexing_maps = [#map1, #map9], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%55 : tensor<1x2x36x36xf32>) outs(%57 : tensor<1x2x36x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.addf %in, %out : f32
      linalg.yield %90 : f32
    } -> tensor<1x2x36x1xf32>
    %59 = linalg.generic {indexing_maps = [#map1, #map9, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%55, %58 : tensor<1x2x36x36xf32>, tensor<1x2x36x1xf32>) outs(%47 : tensor<1x2x36x36xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.divf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x2x36x36xf32>
    %collapsed_44 = tensor.collapse_shape %59 [[0, 1], [2], [3]] : tensor<1x2x36x36xf32> into tensor<2x36x36xf32>
    %collapsed_45 = tensor.collapse_shape %transposed_38 [[0, 1], [2], [3]] : tensor<1x2x36x8xf32> into tensor<2x36x8xf32>
    %60 = tensor.empty() : tensor<2x36x8xf32>
    %61 = linalg.fill ins(%cst : f32) outs(%60 : tensor<2x36x8xf32>) -> tensor<2x36x8xf32>
    %62 = linalg.batch_matmul ins(%collapsed_44, %collapsed_45 : tensor<2x36x36xf32>, tensor<2x36x8xf32>) outs(%61 : tensor<2x36x8xf32>) -> tensor<2x36x8xf32>
    %expanded_46 = tensor.expand_shape %62 [[0, 1], [2], [3]] output_shape [1, 2, 36, 8] : tensor<2x36x8xf32> into tensor<1x2x36x8xf32>
    %63 = tensor.empty() : tensor<1x36x2x8xf32>
    %transposed_47 = linalg.transpose ins(%expanded_46 : tensor<1x2x36x8xf32>) outs(%63 : tensor<1x36x2x8xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_48 = tensor.collapse_shape %transposed_47 [[0], [1], [2, 3]] : tensor<1x36x2x8xf32> into tensor<1x36x16xf32>
    %64 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed, %collapsed_48 : tensor<1x36x16xf32>, tensor<1x36x16xf32>) outs(%14 : tensor<1x36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x16xf32>
    %65 = tensor.empty() : tensor<16x24xf32>
    %transposed_49 = linalg.transpose ins(%cst_9 : tensor<24x16xf32>) outs(%65 : tensor<16x24xf32>) permutation = [1, 0] 
    %66 = tensor.empty() : tensor<1x16x24xf32>
    %67 = linalg.generic {indexing_maps = [#map10, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed_49 : tensor<16x24xf32>) outs(%66 : tensor<1x16x24xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x16x24xf32>
    %68 = tensor.empty() : tensor<1x36x24xf32>
    %69 = linalg.fill ins(%cst : f32) outs(%68 : tensor<1x36x24xf32>) -> tensor<1x36x24xf32>
    %70 = linalg.batch_matmul ins(%64, %67 : tensor<1x36x16xf32>, tensor<1x16x24xf32>) outs(%69 : tensor<1x36x24xf32>) -> tensor<1x36x24xf32>
    %71 = linalg.generic {indexing_maps = [#map3, #map5, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%70, %cst_8 : tensor<1x36x24xf32>, tensor<24xf32>) outs(%68 : tensor<1x36x24xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x24xf32>
    %72 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%71 : tensor<1x36x24xf32>) outs(%68 : tensor<1x36x24xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.divf %in, %cst_24 : f32
      %91 = math.erf %90 : f32
      %92 = arith.addf %91, %cst_2 : f32
      %93 = arith.mulf %92, %cst_3 : f32
      %94 = arith.mulf %in, %93 : f32
      linalg.yield %94 : f32
    } -> tensor<1x36x24xf32>
    %collapsed_50 = tensor.collapse_shape %72 [[0, 1], [2]] : tensor<1x36x24xf32> into tensor<36x24xf32>
    %73 = tensor.empty() : tensor<24x16xf32>
    %transposed_51 = linalg.transpose ins(%cst_7 : tensor<16x24xf32>) outs(%73 : tensor<24x16xf32>) permutation = [1, 0] 
    %74 = tensor.empty() : tensor<36x16xf32>
    %75 = linalg.fill ins(%cst : f32) outs(%74 : tensor<36x16xf32>) -> tensor<36x16xf32>
    %76 = linalg.matmul ins(%collapsed_50, %transposed_51 : tensor<36x24xf32>, tensor<24x16xf32>) outs(%75 : tensor<36x16xf32>) -> tensor<36x16xf32>
    %77 = linalg.generic {indexing_maps = [#map6, #map7], iterator_types = ["parallel", "parallel"]} ins(%cst_6 : tensor<16xf32>) outs(%74 : tensor<36x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<36x16xf32>
    %78 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%76, %77 : tensor<36x16xf32>, tensor<36x16xf32>) outs(%74 : tensor<36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<36x16xf32>
    %expanded_52 = tensor.expand_shape %78 [[0, 1], [2]] output_shape [1, 36, 16] : tensor<36x16xf32> into tensor<1x36x16xf32>
    %79 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%64, %expanded_52 : tensor<1x36x16xf32>, tensor<1x36x16xf32>) outs(%14 : tensor<1x36x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x36x16xf32>
    %80 = tensor.empty() : tensor<1x16xf32>
    %81 = linalg.fill ins(%cst : f32) outs(%80 : tensor<1x16xf32>) -> tensor<1x16xf32>
    %82 = linalg.generic {indexing_maps = [#map3, #map11], iterator_types = ["parallel", "reduction", "parallel"]} ins(%79 : tensor<1x36x16xf32>) outs(%81 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.addf %in, %out : f32
      linalg.yield %90 : f32
    } -> tensor<1x16xf32>
    %83 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%82 : tensor<1x16xf32>) outs(%80 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %90 = arith.divf %in, %cst_25 : f32
      linalg.yield %90 : f32
    } -> tensor<1x16xf32>
    %84 = tensor.empty() : tensor<16x10xf32>
    %transposed_53 = linalg.transpose ins(%cst_5 : tensor<10x16xf32>) outs(%84 : tensor<16x10xf32>) permutation = [1, 0] 
    %85 = tensor.empty() : tensor<1x10xf32>
    %86 = linalg.fill ins(%cst : f32) outs(%85 : tensor<1x10xf32>) -> tensor<1x10xf32>
    %87 = linalg.matmul ins(%83, %transposed_53 : tensor<1x16xf32>, tensor<16x10xf32>) outs(%86 : tensor<1x10xf32>) -> tensor<1x10xf32>
    %88 = linalg.generic {indexing_maps = [#map6, #map7], iterator_types = ["parallel", "parallel"]} ins(%cst_4 : tensor<10xf32>) outs(%85 : tensor<1x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<1x10xf32>
    %89 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%87, %88 : tensor<1x10xf32>, tensor<1x10xf32>) outs(%85 : tensor<1x10xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %90 = arith.addf %in, %in_54 : f32
      linalg.yield %90 : f32
    } -> tensor<1x10xf32>
    return %89 : tensor<1x10xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_10_torch.float32: "0x040000009087973D48BB3DBD1A807FBEF410343EA4907D3ECC28013EB2807A3EB88B8B3D107BA0BC1EE74BBE",
      torch_tensor_10_16_torch.float32: "0x040000003E9741BE6481263E5CD6553E505EFCBD40BA323DB66C03BEC0535B3DF85FEDBDBC73C7BDE25E2BBE7A7A55BEAA4A4C3E805001BD8043E3BB8CCEFEBDCA6E323E108712BEA815CFBD5CD647BEF24357BE6E46633E9EAE45BE305F0DBD203494BD108ABB3DB4F1883D4E3F44BE34E8653E88027FBE308FCA3C1019ABBC684D6DBD9C742E3E2425583EC863053D80D6B4BDB6523E3E48D6203E30EB373DB0098CBDE0AF2C3CD82B643E3018DE3C70CB49BD66BE58BE9A2F09BE62E4383E203C10BCF06188BC485AC73DE86D28BE10598ABC940090BDCEF1053EC456503E8EBE203EBCDC3E3EA6C964BEC0C4B5BD1084F23C506F59BE40E48A3DA6CD27BEFC65DB3DB6314F3EB6FE5ABE6483563E60E6EE3DA0F028BE9809753EF8B75DBE20582CBE34B1FEBD406A4FBC40E1373DC84196BD1EA672BE6067ECBC363B423E9C1A453ECC26003E68AC143D20707E3D545A45BE3C54CF3DC6C77EBEC870D3BD588D86BD32FD3B3E40CDEEBB8438E9BDD8E6323DD46B54BE488E87BDACCC8D3DC0A287BC9014D7BCFA751C3EFC7642BECE4201BEFACC773EC0C34B3D00CC25BDBE9A043E70011A3E901C2BBDE844D5BD706127BD58E9B93D10BA02BDFEFD143EA4C350BE1434FBBDB228433E6856063D60344E3DF864A83DD8F671BDB4C0CCBD7CE2923D24B287BD9081D3BDD849073DC0AF773DD0EAB8BCB0212DBEC0D41ABD0E1511BEB2BC063E22A029BE3A1E4C3E70ECCB3D98375BBE54FA3D3EEC2A7DBE80256EBCDED51FBE003B5CBE70EACA3C683FF8BDC40B393E7E3E49BE607C543EAC711A3E5A38603E18EE95BD9EEA1CBED4132ABECEE1543E08A8FEBD402AFCBCF8D51DBDA82A303D7C1152BE406C4E3E9C6C3DBE8CCA7B3E6856C8BD7491E4BD58C00CBD",
      torch_tensor_16_torch.float32_7: "0x040000000B39333E82963A3E81EA20BE6E36993D756DA13DECD89F3DBAF8E3BCC718513D3364523D24714B3E655548BE6EA39EBD95A10CBE24C8CABD2928243DA8F5FE3D",
      torch_tensor_16_24_torch.float32: "0x040000001CB0F6BD184DE9BAEBF35E3DCCB73CBD1871483EC136A1BD16AC3ABE9805C7BDBFFD41BEC13E2C3E34AABBBD261013BED8C2B4BC70D70CBE5360DABDCC1FD53D04EF1CBEBC25C53D7F6D183ECD0CF0B9BAA0B93D162CEABDEFFF223EC20D4B3EAFAF463D4D7A3E3E3A984FBE779BB7BC3220263D1FAE35BE416FCB3DD0529FBD353397BD8AD725BE9DE7AA3D441718BE6E6C31BD93B5B93D7F771D3EC70F3D3DF9F29BBDEDD5B5BD65A4EA3D6E201B3DDEF42F3E2C6E9D3DA462283EC26E28BE200A283EB712C0BD20CF5FBD7A23A03A41CB1CBD4962253D86423A3EC5C6F9BDC12B813D27FE27BE8947033D16322C3ED8F00C3EE5FF323E704CE23D1F598ABC094D5A3DBEAEAEBD726C313E5951D13DFBFC18BEB3BB343EC08246BB22AA14BC80D364BD4D985CBD1263273CF915CCBD4C6F42BE8F56D7BD506126BDB9D71D3EDCC4193E3079FABD326A00BC5E4F71BD3FA4DFBD530613BD490D91BDCDAAE93D3753CFBD9CA2003DD6E8EBBD6F7982BD498C243EE93BCDBD561949BC96A0473E64158F3DFBC8D4BD0BFFFABD189992BD2EE982BD0A03B63D57E239BDD149303ED25FE5BD81B982BDD133983DF3EF263E38F3473EBED2053D07F80C3CB04CBBBD3934EC3DF551F2BD6CC35BBD6BB32EBE66F148BEF1AAE93DF934633CC1A0263E7F53263E025FDB3DBB4CA73D01FB58BD7E07DE3D6406C93DECB7903D4715C1BB18C6F93C606A6D3A84B117BEE116423D92A919BE2CD6CA3D7313F9BD168E88BD8042C6BDFBFB243EAF3213BECC75D53DB1A9D13D7FCB133E857C513DBBE5E33D983B253EB9B0243DA3248E3D3A7123BED54360BDC59E973C6599CA3C3CB293BD68364FBE3A6F59BD950BA03DD1FB333E06C13CBEF896C73D2B5646BEA3E347BE4CE602BE23DEDCBCFA83693DE5F61EBE2F0A213E3D053D3E47C44D3C37242A3E8841BDBD7C60A5BD82C9D7BC3CB6B63CCACF11BE675F27BE6924A53D5E11713D177B4C3E6071AABD07A1933DA0B2A8BD4A5ECE3D064339BC55F31A3EE040E83DDBFA2D3E04D5D63D904BFB3B6021343E838DF5BDD125453E34414C3E4EAC473E3447C3BD5881DDBDB697533CBE2D823D0DB4D13D4705AA3D22FB313E887951BD602689BD12218C3DD8FD683DA2DBF3BDD2BDA13C66B31EBEA54875BD6912A4BDE839373E39283CBE31D3F6BD698E4CBEF5DD523DFFE120BE4641873D963011BE6FE505BED391D5BD71F1FA3C3E11403E66CB433E8EAA7CBCCDBC4CBEB01C8ABD71529FBD53D531BD0EBB9F3D2160D23DE659B93D58D86E3DA03CA9BD33E90DBB95D0D43CB488D5BD689695BCB1BCD0BCDC7C45BE96B30D3EE20FA9BC2DB134BEA35F253E99F0E0BDBB01943D764A4F3EC4D11A3CFF8B703D0F1AA63D52FA1D3E204480BD193EEBBD24DC82BC7E77233E0EC78F3C4D3B113E43EBC6BAD843803D2E95E83B8A92B53B16E946BE34BC36BE4A028B3CBBE7CE3D6D690C3E0B1C113C2F37B03DABD7AE3D907034BEA9B737BEB51022BECCFE653B342B04BEBFC785BDB52EFABC0D1BA33D05DB413DDDE7413E75893C3E045905BE1D9328BA59110A3D157A363EB38F81BD074BA4BD326804BE61051A3E16DF6CBDA1919CBD7B600D3EE255403EA9EF0CBC785713BE174F2A3E4CF98EBD67A5C0BDC1F212BE990DC9BD1AB323BE614DF1BD4B693EBE4A8428BD0616A83DBFAC1EBE087595B9D4289ABD5035CA3D170A353E7CABDDBC0F67D2BD1C9B20BE7E9CF5BD3466713DFAD53F3D5821E13D1978F8BC62CED63D37393ABEF4C1603D17EB4A3EAFDE4EBEF104D9BD68CF053ED4B802BD38D6DEBD0509FF3D582F603C36FD023C2BF37DBD7E7C1D3E9AE3E73D6CC7153DD531FF3C3B2BD83D3639023EB17BABBDFF34B7BC2088B73D8793CABD7272433E412E0FBEFCE7C03DD92416BE7D38863D61FE113EC894C93C8599A7BCB0EB043E521616BE4F050DBE512632BEFCA900BEE999AD3BB38FBDBDD5443A3D09B6E13B06F62D3EAE44B5BD1CBA64BD243F0A3EE46853BD1E1E483E260AA6BD978212BB051846BDC309C33D872EA03D189FDEBDEABB093E408254BCD76D53BD42EC86BB0178113E160A4D3EDA6ACB3D364D123D696A083E41D0AEBDE578DABDA07371BDE74807BE33BFB33D2AD79E3C2A078FBD9DC3A9BC909F84BB",
      torch_tensor_24_torch.float32: "0x0400000090A8BFBD222F24BE407AC53D407E3B3D8A5337BE129E28BEB00FF03D0EA8423EC0B8A63CC09500BE503BF73D5897323D6A1F60BE46E625BE4021603D00681E3EB07CA4BDB491F73D488B1EBE9AF9743E4A69363E78CD3F3DF4C8E33D9C41B23D",
      torch_tensor_24_16_torch.float32: "0x0400000040FFA73DC03DE23DAC30863DDC887E3E8A9B513EECA25B3ED046FFBCDEB5563ED4916EBE26250ABEA8035BBDD41798BD42776C3E1C7EF13DEED0243E34222E3EA03B3FBE9033EDBC7887153DD82A853DC0A4033E70BACBBDB8629ABDAE34563EAC6989BD04D431BE04942D3E105A2D3ED88BA0BDD8B74CBDB4E53CBEB4C855BE9089C03DFCB8DABDEACC4B3E8AFB4CBEE08A0DBD40E1B03B0A92033E4C304F3E465D2D3E6061E13D3C01EBBD62D236BE580565BE402E4B3C124A783E488042BD806F2CBC9E083ABE60309D3DBC4C223EFC647CBE5A4134BE069F3D3E6872723DA05E7FBC680C373DE0B01BBD5EEF32BECC366FBE8C5F283E1095F3BC7826BEBDAC2784BDD8A00BBE58A597BD0CC15BBE72933F3E4412D13D361B01BE9CC0AEBDD0B3E53DAC98BDBDDC02873D90F98C3D782621BEBC41803D409C7A3C16965F3E7840B9BD7C9E83BDDC915C3EDA0C51BE00F7933C16A8763E7C90E5BD326C753EC228633EBE2A6E3E306DC3BC0C96673E9C16DFBDA042AFBDB4A7C13D3051583D66200D3E2048733ED24020BEB4DD073E0C4CAB3DB40E073EB8C6F23D1886BFBDC6544ABE04E64C3EF6FA11BEF2AA233E72E073BE882731BD00A72D3B182D313D408BA53C9C55A13DA008E4BC38C87A3D66557D3E34A525BEE0A05FBC3471C3BD3A9F603E6E255B3EC063DFBBD479B1BD7A2C1EBE9A2D373E60088DBC6E1A713EB0FC113EF613603EF8794A3E105C26BE10DD953D2C4ED4BDE672003EA022B8BC904BB13C460D31BE34CB64BE2CCEC03D70F66D3D20E5B13CB2DF2D3E50CCD5BD0CC0B53DB6FE0CBE382C543D18C769BD9C48333E16DE5F3E92575E3E6041383C20F6163E88C77FBE0A2B16BE3803373D00BFB63A8AFA48BEFC9DE2BDB821EFBD96A27DBEC051C33C80832E3E54CDCF3DA044F3BD6E136BBEF0884EBE80F4973B161B303E9058CFBD164D0BBE9A9008BEF04AB1BC921C73BEE2E761BE06017C3E582EF4BD40B138BDACFC88BDC8E560BE308634BD54BB9C3DC8E6CFBD20922EBC00BF9CBA68D97EBE160A3A3E32CA4E3ECE8A2E3ED423A8BDB4C6053E26DA6FBEF0527DBDF84350BD08D0B4BD400AD73DFC4BE9BD005FEDBC7CD793BDBE6770BEA01A29BD34F458BE5046153E90D2083E9AD16F3E58EEABBD604A503C9097483D408B7F3E2EA76A3E787D04BEC2D459BED4BA66BE008FF6BDCA3D573E7CF4AB3D9E00773EA6C03D3E80876D3B9AA91EBEF2FB793E185B4D3EB4AADD3DECD70BBEE8AB493E9066BA3CA046293E18B1D53D2AF0073E44A260BE7AF20DBEA08A193E005655BDFEB65EBE64CE683E0028B1BBD6824E3E0A1848BE4847B03DB8DAC0BD1C75D7BD509355BDC483BDBD1E470C3E208F42BD8E1A423ED8A8693D40391EBD8EDD13BE8C696ABEA05C95BD68106DBE98B73DBD80E4853B20FB83BCC880FBBD28AE313E8E2C103E484A7CBD504BCABDD6F1203EEAB95E3E4A676ABEA03E5DBD100FBEBC0C60B9BDAE8C5A3EA84117BD9A0C593E00FEA13A3026DEBC425315BE483EAABD48FBA43D107AE23D80BC11BC82ED733E9E2F31BEC44EC43DAE92663E380E32BDA03D4B3E400A873B4CB43FBE20720CBE0893BE3D4491DDBD8848763D28F87B3E98EAAD3D00ACBFBC30F47F3D287E13BED41A57BE626F40BE6CCF56BE1025523D4075473D6895D9BD14687ABE2AAD0A3EBC4111BE58F42ABDC0A656BEAC6C10BEFC95D53DA8856EBE3AFB11BE52EE3F3E0E4A03BE6412D5BD94C18FBDECDBDA3DA0ED27BEF057CD3C281AD13DC0AB94BC8828393DFA4943BE9479E73D7859BF3D487100BDC6AD53BE98C9CC3DF60C273E101B33BD2C53F13D08C7BD3D8CC8CCBD402C8EBC0ED57E3E00B39A3A18CE4BBE705B95BC5CB7FE3D0021A7BD201006BE22E3523E506D073E68F82DBDA042513C209AD8BCD0BC6D3DE091113C20EA1ABE88B83D3D8042D63B1069843CF41DC3BD9C2F833D6E034FBE740C993D86B90A3E9063E1BC60DC46BE003C6EBA0010BA39863C5DBE4C1135BEC8C86C3E0C713F3E40E00D3EA258313EDC19C53DEC12103EEA8D293ED8366FBD482C02BD368A363E00D0BCB8649326BE8A8046BEAC2C0F3EBE0C543E10D0463EC0692A3D3AB6303EC80A6BBE427038BEBC5476BE74414E3E804014BB08C2EBBD443FAD3D",
      torch_tensor_48_torch.float32: "0x04000000A86DDC3D2829FD3D0AFF1EBE18EE7D3DACF93C3EE0C9143DD8A858BDA04F973C309ADBBC52E5003EB0D32DBE78D1013EA249103E9A1A1BBE500A513E76707B3E58D8C9BD88688FBD7428FF3D3E8E48BE7879CA3D70E76E3D4A5D213E045D5EBE50AE54BE40F4E53D8C6DB83DB2466EBEC6C20EBE083C6ABE7E6737BEA403E7BD90D9533E00D44BBDAE08133E4A1E733EBC55E93D822C65BE34D3003E644BC33DB26A463EF4867CBEB0711D3EEE8B513E622C6EBE5046D63C528A5A3EDE303ABE",
      torch_tensor_48_16_torch.float32: "0x0400000020CA3A3C10D766BEE84E543E6ED7093E80767E3E9655013E48FA28BE48A7553E20235C3C80CCF23DAC444DBEC84393BD545C7BBE906BC7BDA0E85C3D5C0049BE1035A33D2C6C093E18A70E3D0C492BBE5A7B46BEE4F59DBD20BFE03D7A847C3E1A35133EB09FE6BC0084B33DF0267BBE62A65ABE3CE7EE3D960011BE2C52F63DF8B734BE6499FDBD48DD52BE5A97053E60AED0BC9404453E686E1E3EDCA70D3E20B6033C944C9EBD68A65EBD1817083DA4CDFD3DDC5933BEEADA563EE0ADDEBC9A8356BEC4820ABE6A83623E741E6A3EAA206DBE6E8E343EF84B003EF887173E24B6583EA6F809BE5CADA13D0487D13DE84A97BDA857AB3D2C4F93BD60461E3E880E8EBD14DFBEBD40E5803D689AB53D1026FABD300AB53C745C143EF0C4CBBCA8D19B3DB8F976BDB074B33DE67139BE0E8916BE74F101BE4C446B3E64C589BD00F032BACC0FF8BDF08F7F3E0E077A3E601241BE10884FBED40B42BE00089EBAC48282BD4E9027BEE0A3B7BD1877413DF4C105BE88E6623DC8D16ABDB018F8BDC8AE0C3D847F523E88132DBE00323E3C20CFBCBDE4367B3E26E272BED26A75BE30427C3EF8F721BE2053443D40C1B0BC78B657BD48B564BD3CAC223EC0C6433CCE3E79BED82117BE7C8AAEBDCAD2003E8EAA25BE2E63713E281364BD18DF37BD4297483EE6AA003E6A1E593EEE14143E34519BBD54D929BEA06098BC0EE0533E5CD6ABBD1E686DBE24E2D13D6C35793E00C291BD5AF953BE103568BE904E803DF0129BBCD84601BEA8FB4E3DC06FC23D069A4B3EFCC0463EB04619BD7EBB61BED85367BE48066F3E1055E23D402FDF3D207F5DBE5E0F6D3E1485723EDA21673E30F557BE8830C1BD4A1130BE566C723E04FFDBBD84C1E9BD281F063EE8D8ECBDDC2BFCBD4024B3BC50DAC4BC226B47BE466B553EB4DAE1BD309DB53D24AA5E3EE21A013E50FA103DC4D1593E08A7093D54E1ECBD062D723E605C723D38C679BE18C391BDFE602EBEE272603E001C29BDB25969BE80BE80BC74C5203E9004853D8CE5A13D5034BE3C18E2BE3DE87F79BD78ACCBBD0E496FBEB0DA40BEF0E6DD3DBE9417BEE0E8123D106DA33DA001913C40FA25BEF0D1743E26DD14BE668F523E6EA64BBE585276BD8A410B3E7C31D1BD0E0D573E062B30BE44FB56BEE0DEE6BDB087253DA8B66B3EE46DF4BD0C1BB73DAC5C80BD28115EBDD83C3C3E7A6546BE6086D93CA8BE703EC8B50CBDA6C4463E84AC9DBD00124E3EF6A277BE289513BDA8DC33BD78EEA53D24DFC83DA68F443EC88F18BD606D22BCCA4F2F3E90888ABD106B603EAA722ABE209DDDBC00005CBCA075E43D66052F3ED04E22BD4E1754BE28B1FD3DCC27993D88ABCD3D0AEB1DBEAEC2243EC078723E30B5B13CCC1D6FBE9CB5333EC0CF3DBE98636B3D30CE143D7CA2EFBDB046B23D8AF964BEC839693D9C4A22BE3075DDBC48B7033D08195A3E1C49F4BDBA00243E281502BDBC29F3BDBAEC5EBE7CE26ABE28037A3E98627FBD20974C3C3CCF8A3DEE022E3E487D5A3ED29E4F3E84AA3DBEE00F24BD1E7C17BE1C4412BE68E6723D3C4B703E26154DBEAEEE1A3E3CBA04BEE87247BD92344B3E309967BD707BBA3CCCF332BEECEA593E505F04BD683C3BBE3CEB953D3C0536BE4C234BBE6086793CCCF74A3E48E390BD40FBF03D7AFC5B3E78CB293EA24906BE6080E0BC601EA1BD00DB4DBE00A0D838969F403E1AAF573E7014BF3CF092683DE8A7DDBD5A3D413E2C0CD5BDC4D431BE78B01D3D5271193EB4CE66BE6A6A673EAC2EB83D5C5B33BEC8935CBDB8195E3E7E6944BE5CA595BD08EDA73D1C4760BEB8560C3E9C42053ECAC51E3E4A3623BEECF97E3E38BF17BE3E937F3E46AE75BE9C1664BEF83B1D3EE00AD63CA04B6C3C1CC30DBE7CC5D6BDD0B395BD406279BE20DD543C801A353D00F05DB92057A53DE6E7723EF421883DD86DBBBD40B6D2BD4CCA23BECA7631BE40EA24BD401C35BD04C5E33D00D9DABD8A154C3E50A133BE00443A3A9E1F663E06907E3E884A14BE7067363D50EAF13C540DF0BDB4E4B0BD60AD8A3D740332BEA0F4283D188EDD3D90C3C9BDE6A4543EA0C786BC084DE83DB8847D3E90809CBDCC1C0B3E6C7292BD289415BDD8892DBD0093CBBADC6AC1BD2003703DC0561A3C9A46223E58434FBDB05FCD3C8475BEBD5E6356BE8C30CF3D6807033D340CCDBD181CADBD20E6853D102839BD324A273EA002683CB466C13D9413DF3D50417BBD4086DD3D32E93C3EC07D3C3CB863483DA0D4143CFE3E313EFC29D8BDF61408BE181BDF3DE8CC5EBE8056833BD876EBBDF6F7283E94586EBE9C381B3E7C467D3E40324F3D907388BC5AFE7B3EECCDDABD101DA4BC1435E0BDB05A0DBD188E5E3D50C4083D706841BD8EF57FBE60BB513CC0A9F2BB180C1A3DFA28443E9CD5783E5CE117BE60677FBC1825CDBDF8F06BBEDE473ABE8A45703E7E43153EBC82093E30450E3EFA624BBE5014D73C50436E3EB8DE0EBE74BC633EC492863D6E1B343EA055DBBD840AEC3DDCF062BEF00982BC38C7AA3DC48B993D0E39563E6A8F7B3ED6E5683E5CE02B3EE0FB333E602004BD02AB46BE7C11BEBDF0EAE5BCC6560ABE18DC023ED8B9B33D7039253DB05B773D40E2603E887CBA3D1A7F60BE52D339BEF0A9E13DC88C0B3DB8B2F93D1CAC7FBE2A416CBE68FC1C3ED2BF233E249B67BE0059C23D68E547BEECDE413E24A9A03D24217D3EF8697CBEF27176BE06152D3E6048633E98D81C3E4A322A3E189F57BEDA4B393EA0B371BE68C3643D5CB027BE345DCBBD8851353DE44EC9BD300522BD9EA472BE246071BE7454C63DF4B7D8BD6CBF1BBEB006CABD2C4C51BE7EA54CBEEE2E193E281C023E8066083DACD70BBEC857AA3D8003383CCCF436BEB85A5C3D6819693EA0CD7BBE7C907EBE3033033D12C6403EFCC51BBEA06B613DD8F6333EA4DB9D3DC89A5D3DF86A7F3EEAC6263E38FB0FBEA005B13C88C8023ED2C4613EECB37EBE18A00A3E60A694BD3EAE7ABE284D633DB25E0BBE001D113D0C3526BEBEA540BE60C6ADBC74FEABBDB2B9153E2093B03CB0D2473E90E63F3DB0A3A4BDBC652D3E80D35F3C4032403DB8ABA4BD00326B3A40E344BD901DAEBC2CA647BE0085C9BAC87D54BE404B5CBD245D143E7A0232BEA88E2CBE68097ABD4C5B8CBDB0592D3D00002A3D14D1013E7A5A30BEA08790BCB62D0F3EC66E5D3E706495BC742014BE4C2E933D44C9113E9CEF1FBE1C8E14BE984DE23DC07E8FBCAACA71BE149B13BE00A2CF3D70A8ADBDDAB2303ED2604A3E10F6143DF0F1A1BCD085A2BD201E4FBCB0633A3DBE8B43BE48BB74BDE8F054BE0A1F1D3EB40723BE02DE693ED8FB83BDF4A712BEF4FDF53D30A8183DCC44313E98BED53D6A9D76BEE4EA213E58D540BD084AE2BDE492223E64B53A3E9A0161BEE02FB9BC983A523E744AC63D12AC573E3476AFBD70380DBE0A235C3ED069D53D6AC1753E54DCD5BD7E5E24BE500DF0BC620B71BEF8B0C83D98D23C3E78D1753D405BCABC54DAFD3D107F22BE246E7A3E4E8D7EBEE63B75BE10F971BDB81C513EC00ECD3CA4A1C43D56A63BBE18B8BA3DC0D9E4BCC038CD3D50CC343E688EDE3D2036AEBC604F7CBCE28E20BE0431B9BDCA5B263E6C4FCDBD76FC1E3E3C06CBBD087D6EBD0058AE3B20EC6ABE009823BB006ECEBC20FCB7BCB0B34CBD18D3493EBAEC3C3E80812DBE74D6ED3D4CCD48BE32F059BE58829C3D80C9703BECD9EEBDB8E976BEB436C6BDFC01AB3D38F46CBEF6B178BEE0EA013D686C38BECC4660BE3C44C5BD68DD24BDE8A068BE34F02ABE7048863C986671BE80ED0FBDC64C25BE007831BE5C3BC93D620A45BE6C0142BEF8FD113E18743F3D7A24693EF4DA88BDC04DF7BD0089BDBC00C9A53AA83C433E18FF7EBEB0D191BCFC7BE23D90F90CBE841502BEE06EF73DA04B75BE88A4723D163146BEE47EFE3DEEE35ABED8631D3E845672BE622F57BE0073713B9CB9493EBE3C5BBEF061E4BD20D7603EE0B82BBD1C1DD43D844576BEA403A1BD4A0102BEDCD2573E1C80D43D06CC3ABEB018253D004F3CBB885DD2BD143212BEC0E6A9BD36C9493EA28337BE225C36BE38F69DBDC0828E3B5C5F8B3D80D3F53BC88076BDC4391BBE30BD37BD781BCEBD6CD44E3E5E3179BEBA4A23BE724750BE98243BBD767E473EE064603EB6DC5EBE807731BC6A43163E34B0E13DCAB0513E403BE3BB2A012CBE105A293E8092AFBDA28D043ED8597CBDF0A5D93DC840663E020B6E3E06FA68BEC65629BEECB1D3BD604023BECCA1753E80E0B4BCB0D029BEA8D5E3BDC4670DBEFCE3D03DDA4B5FBEF8B16EBED85A7CBE",
      torch_tensor_16_torch.float32_6: "0x0400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_16_torch.float32_5: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_16_torch.float32_4: "0x0400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_16_torch.float32_3: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_16_torch.float32_2: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_16_torch.float32_1: "0x0400000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_16_3_3_3_torch.float32: "0x040000008BDABCBAC56ED33D543222BEDB0711BECCCD97BDC461533D56E479BBFC401C3ED7E88BBC6E96503D293A6EBD9CF21ABDFC443CBEE48302BE0379A2BDB69AE93B09D19B3DDD7DEC3DE29905BEE2A1ABBD58288F3DC5A4233E2D3A22BD0E78133E221DFEBC43D2A63CF270323EA2D036BEEC1FF8BD619047BD88A299BD87442A3EDB78FFBD416FB5BD28AE09BE299138BEFD12E6BD6966293E1CDFAF3D1C07BF3D9AD3253C6511CABD395D053D8F0038BE34650EBE9A30CBBD2EADF83D6317E73D54CCAEBDFC8AE3BB3613FC3DA8E9433E206D9C3D15FBD43CCB21043EBA11E8BDF4E3123DE2C918BEF29508BEE89ACBBD3456B23DB1819E3DF077E9BDC6246E3DE15ED83DF6FCC6BCD7C7F03BADA5363D8C83F43D72393D3EAEDD17BE887090BD6AE69A3D0448233EA57D2B3E94E22D3ED9E01C3D215E2BBEE807913C2093F6BDC0A837BE1F182F3EE0D7153EEC9444BE0C8B133DFCCA04BD34B801BD566BB4BD7091973DFF72E9BDCD7C903D9451C73D76130D3E5D5F933DC90B43BE0CADFFBD86CCC43DB5FC243DF5BA19BEC5F3E2BD7664393EDEC9043E9FDAABBDA06546BD3ABA3BBE7BB262BB8C6714BEAA0218BE15BC2DBC1BB6EC3C4F69A1BD5EDFE93D27D9EFBD7ED0323E210D073E512F26BE7F3044BDB8460E3C4105E63C6CF53A3DBAAB9A3D11DF3C3CA84FC0BD6D80BA3DC2093DBEAC9BE9BD335445BD62FDBFBDEFE189BD9E8521BE9CAD27BDBD7F283D366200BEB1D021BC6A120D3EE211A2BC6E43AF3BE10188BC44881F3DBD9BFA3D3AAC3A3EAE4CFA3D91193B3E9E0964BCFE0731BE0CDABABD6C2F063EF984A3BA9EE7C3BD260417BE656D38BEE85326BE29E41FBDC425D83D4B16D53D3D0F3EBE28DBF53D51351ABE4AA626BDE5CF9FBD7BD517BDACC51ABDFBD630BE21282ABEAAB2F6BC201B233B020CB3BDAD78943D9E5F31BE4FCB54BC644E2D3E01C4A0BD2EF4313E0DBD8E3DD4D831BEB45EF93DE0ECB5BC20F2AFBD38961D3E1C401FBEF52BA93C4D0A25BDB9BA0C3EF60A5C3DA462BD3D7B318B3D728F3DBD56C725BD9C6622BEAE8FD53DE8771C3EE5D6063E14020BBEC6A00C3CACEB0ABE74F7D8BD90AAE5BDD3B1863D35DFEABD729589BB25A5043CFF11FE3DE4F714BE4B4A07BE54DCE4BD63EF093EC2AD8DBDB339263EF0858E3DE4A1C73C2FC6BBBAD9D31BBDDACDC53CA0FF33BD933DB1BA2E28C93CF7251ABE7B94CEBDB7211F3E3CEE1FBE8B6962BCBCF2423E8E608E3D3E8CB23B28C82ABE453FC33D4E5E0CBE65C35FBD5B3D84BDA377E9BC49F5093B3D8B223E97D0C43C6183303E5819F13DEE2DF9BDBDC5B03DA64E0BBEA60BA7BD88D9673D2424823DBCD8133E27C27DBD9986A13953E9CA3D73953EBE1C7A0E3EEFF522BE9FD42D3B230506BDEB94CFBDD85FD03CC0F5223EA86D66BD4DFFE9BD78C491BD135343BE53E9B13D424ABDBD138303BE3710E3BDA69CE23D99B9D03D3341173E80F68E3D4AA083BD3B485CBD55E1683D5AFF213E7353563D067CBABD7846B9BD92523ABE2C4E2A3DE82EDDBDADB32FBE19CE2C3E1EF5FFBDD459B3BCFBD5613DB6E7C83BA39A04BE894B1FBE85141D3E9D5C003D427E233E892184BDDB30683D864234BDD9380CBC1E0CF0BD3A4C853DD339793D871682BBED4831BD52F5F2BD2F48083EEDB312BEF376A13DBC8784BDAC28BEBD1D9C0D3DD5BCCCBD5D9F353D5FCD1A3D535212BE2A3F033DF2DFA73D0F039C3D4674C6BCFD8D21BE2208F3BC18E3883DD6CF8FBD759B953D923D033EB7CCCDBD46C3F83AC0F9A23D2422773C12B1833C51DBC43CDEEC1ABEFACB773CDA76083EDC94313EA4A7E73D3D43D33C6511B83D71BDBFBD074F23BEB57629BE0C99443EC931FA3D7E3808BE19349A3DEED1143E35FE443EE8502C3E0CAE183E2FB834BDC2518ABD9ECD213EE6DDDC3D102FEDBD182B313E5A6EBE3DC7DBD63D4709F7BDF727623D7F2B8ABD28FB193EBFD70DBD5971993DD4030C3D6FB1A73D5AF085BD992BC03D9BA509BE3609323DD05505BE766A42BEDF411EBE7B941B3E1B3ED53DA5E4383E46E01D3ED1FD2FBE677C06BE43BEFEBC3FF7FFBD0DD8083E52FC14BEE74CC0BDF6623EBE1DC5DFBDB015223E255A213EC1110D3E8A29183E233B2F3E23D949BDE46BAD3D1E932F3E6063823D4F01453EB66CCC3DDD03F53DF4F189BD401EBD3DF327B53CFE403CBDEA2DDEBD4128DDBD07A417BE5F4C043E381A0C3E786EB3BCFF14E4BDCD50183EF80BFC3DFE616A3C1C16BABDA11D353ED12DA13D9C9A15BE7C9C3C3E22A6153EDDA88FBDFC90DD3DDCF1DFBD7211F7BCD954273E9048023CE65E0BBEDCBB83BD3DF955BDC01418BD7EE0963C5141363E75D1283C3F5BF3BD279C213CE8FBBC3D1982C33DDE1B34BE530E0DBD5F7312BE442CA8BD57018E3DD0F10BBEF982923D",
      torch_tensor_16_torch.float32: "0x040000008C44273E8ACE4E3C105803BEB1368DBD90212C3DAB3A16BECDCFC33DB1E932BEE6703DBEED7B3FBE87E91FBDFF83043E85853ABE17CD233E04AA9DBD97DF663D"
    }
  }
#-}
