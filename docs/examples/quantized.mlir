// A quantized dense layer in TOSA: an int8 product, a bias, and a rescale.
!x = tensor<1x2x4xi8>
!w = tensor<1x4x3xi8>
!sums = tensor<1x2x3xi32>
!y = tensor<1x2x3xi8>
!i8 = tensor<1xi8>
!i32 = tensor<1xi32>

func.func @main(%x: !x, %w: !w, %bias: tensor<1x1x3xi32>) -> !y {
  %x_zero = "tosa.const"() {values = dense<-3> : !i8} : () -> !i8
  %w_zero = "tosa.const"() {values = dense<0> : !i8} : () -> !i8
  %products = tosa.matmul %x, %w, %x_zero, %w_zero : (!x, !w, !i8, !i8) -> !sums
  %sums = tosa.add %products, %bias : (!sums, tensor<1x1x3xi32>) -> !sums

  %multiplier = "tosa.const"() {values = dense<1518500250> : !i32} : () -> !i32
  %shift = "tosa.const"() {values = dense<32> : !i8} : () -> !i8
  %sum_zero = "tosa.const"() {values = dense<0> : !i32} : () -> !i32
  %y_zero = "tosa.const"() {values = dense<-20> : !i8} : () -> !i8
  %y = tosa.rescale %sums, %multiplier, %shift, %sum_zero, %y_zero {
      scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = false,
      input_unsigned = false, output_unsigned = false}
      : (!sums, !i32, !i8, !i32, !i8) -> !y
  return %y : !y
}
