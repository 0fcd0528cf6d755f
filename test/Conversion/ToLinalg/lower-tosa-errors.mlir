// RUN: tir-opt %s --split-input-file --tir-lower-tosa --verify-diagnostics

func.func @custom(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{cannot compile 'tosa.custom': only its maker knows what 'mine' means; put other ops in its place, or a call}}
  %y = tosa.custom %x {operator_name = "mine", domain_name = "me", implementation_attrs = ""}
      : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @block_scaled(%x: tensor<4x32xf8E4M3FN>, %scale: tensor<4x1xf8E8M0FNU>) -> tensor<4x32xf32> {
  // expected-error @+1 {{block-scaled types are not supported; export the model in f32}}
  %y = tosa.cast_from_block_scaled %x, %scale {block_size = #tosa.block_size<BLOCK_SIZE_32>}
      : (tensor<4x32xf8E4M3FN>, tensor<4x1xf8E8M0FNU>) -> tensor<4x32xf32>
  return %y : tensor<4x32xf32>
}

// -----

func.func @unranked(%x: tensor<*xf32>) -> tensor<*xf32> {
  // expected-error @+1 {{'tosa.exp': the rank of one of its tensors cannot be inferred; give the function's arguments ranked types}}
  %y = tosa.exp %x : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

func.func @dynamic_shape(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{'tosa.dim': TOSA needs each shape to be known when compiling, and this size is dynamic}}
  %size = tosa.dim %x {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
  %y = tosa.reshape %x, %size : (tensor<?xf32>, !tosa.shape<1>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @no_shape() {
  %zero = tosa.const_shape {values = dense<0> : tensor<1xindex>} : () -> !tosa.shape<1>
  // expected-error @+1 {{'tosa.mod_shape': it has no value for these operands}}
  %rest = tosa.mod_shape %zero, %zero : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
  return
}

// -----

!t = tensor<1x4x4xi8>
func.func @zero_point(%x: !t, %zero: tensor<1xi8>) -> tensor<1x4x4xi32> {
  // expected-error @+1 {{'tosa.matmul': make each of its zero points a tosa.const}}
  %y = tosa.matmul %x, %x, %zero, %zero : (!t, !t, tensor<1xi8>, tensor<1xi8>) -> tensor<1x4x4xi32>
  return %y : tensor<1x4x4xi32>
}

// -----

func.func @unsigned(%x: tensor<4xui32>) -> tensor<4xui32> {
  // expected-error @+1 {{'tosa.abs': TOSA defines it on signed integers only; put a tosa.cast or a tosa.rescale before it}}
  %y = tosa.abs %x : (tensor<4xui32>) -> tensor<4xui32>
  return %y : tensor<4xui32>
}

// -----

!t = tensor<1x?x?x2xf32>
!one = tensor<1xf32>
func.func @average(%x: !t) -> !t {
  %zero = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  // expected-error @+1 {{'tosa.avg_pool2d': only its batch may be dynamic}}
  %y = tosa.avg_pool2d %x, %zero, %zero {acc_type = f32, kernel = array<i64: 2, 2>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (!t, !one, !one) -> !t
  return %y : !t
}

// -----

!t = tensor<1x?x?x1xf32>
!one = tensor<1xf32>
func.func @weights(%x: !t) -> !t {
  %zero = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  // expected-error @+1 {{'tosa.conv2d': give its weights and its bias static sizes}}
  %y = tosa.conv2d %x, %x, %zero, %zero, %zero {acc_type = f32, dilation = array<i64: 1, 1>,
      pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (!t, !t, !one, !one, !one) -> !t
  return %y : !t
}

// -----

!t = tensor<1x?x?x1xf32>
!w = tensor<1x2x2x1xf32>
!one = tensor<1xf32>
func.func @transposed(%x: !t, %w: !w) -> !t {
  %zero = "tosa.const"() {values = dense<0.0> : !one} : () -> !one
  // expected-error @+1 {{'tosa.transpose_conv2d': only its batch may be dynamic}}
  %y = tosa.transpose_conv2d %x, %w, %zero, %zero, %zero {acc_type = f32,
      out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (!t, !w, !one, !one, !one) -> !t
  return %y : !t
}

// -----

// expected-error @+1 {{'tosa.variable': give it static sizes}}
tosa.variable @state : tensor<?xf32>

// -----

func.func @types(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{'tosa.exp': upstream has no conversion for it with the type '(tensor<4xi32>) -> tensor<4xi32>'}}
  %y = tosa.exp %x : (tensor<4xi32>) -> tensor<4xi32>
  return %y : tensor<4xi32>
}
