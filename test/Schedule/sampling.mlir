// RUN: tir-opt %s --tir-apply-schedule="trace=%t.trace" -o %t.first
// RUN: FileCheck %s < %t.trace
// RUN: tir-opt %s --transform-interpreter | FileCheck %s --check-prefix=UPSTREAM

// A trace keeps what was drawn, and which step uses it.
// CHECK: %[[A:.*]], %[[B:.*]] = transform.tir.sample_perfect_tile %i decision [{{[0-9]+}}, {{[0-9]+}}]
// CHECK: transform.tir.split %i by [%[[A]], %[[B]]]
// CHECK: %[[N:.*]] = transform.tir.sample_categorical [3, 5] weights [0.000000e+00, 1.000000e+00] decision 1
// CHECK: transform.tir.annotate %i_0 "drawn" from %[[N]]

// UPSTREAM: tir.annotations = {drawn = 5 : i64}

module attributes {transform.with_named_sequence} {
  func.func @f(%A: memref<64xf32>, %x: f32) {
    tir.for %i in 64 {
      tir.store %x, %A[%i] : memref<64xf32>
    }
    return
  }

  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    transform.tir.seed 5
    %i = transform.tir.get_loop "i" in %root
    %a, %b = transform.tir.sample_perfect_tile %i
    %outer, %inner = transform.tir.split %i by [%a, %b]
    %n = transform.tir.sample_categorical [3, 5] weights [0.0, 1.0]
    transform.tir.annotate %outer "drawn" from %n
    transform.yield
  }
}
