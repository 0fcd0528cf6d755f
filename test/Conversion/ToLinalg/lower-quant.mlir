// RUN: tir-opt %s --split-input-file --tir-lower-quant --verify-diagnostics | FileCheck %s

// The one scale of a tensor is a scalar in the map.

!q = tensor<?x!quant.uniform<u8:f32, 0.5:130>>
// CHECK-LABEL: @quantize(%{{.*}}: tensor<?xf32>) -> tensor<?xui8>
// CHECK:       linalg.generic {{.*}}tir.name = "qcast"
// CHECK:       arith.divf {{.*}} : f32
// CHECK:       arith.fptoui {{.*}} : f32 to i8
func.func @quantize(%x: tensor<?xf32>) -> !q {
  %y = quant.qcast %x : tensor<?xf32> to !q
  return %y : !q
}

// -----

!q = !quant.any<i8:f32>
func.func @no_scale(%x: f32) -> !q {
  // expected-error @+1 {{cannot compile 'quant.qcast' with '!quant.any<i8:f32>': use a !quant.uniform type}}
  %y = quant.qcast %x : f32 to !q
  return %y : !q
}
