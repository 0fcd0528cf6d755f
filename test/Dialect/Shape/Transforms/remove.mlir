// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-remove-shape-constraints | FileCheck %s
// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-remove-shape-constraints=keep-facts \
// RUN:   | FileCheck %s --check-prefix=FACTS

// CHECK-LABEL:   @all_three
// CHECK-COUNT-3:   shape.const_witness true
// CHECK-NEXT:      shape.assuming_all
// FACTS:           %[[EQUAL:.*]] = shape.shape_eq
// FACTS-NEXT:      tir.assume %[[EQUAL]]
// FACTS:           %[[FIT:.*]] = shape.is_broadcastable
// FACTS-NEXT:      tir.assume %[[FIT]]
// FACTS:           tir.assume %arg2
func.func @all_three(%a: !shape.shape, %b: !shape.shape, %ok: i1) -> !shape.witness {
  %0 = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
  %1 = shape.cstr_broadcastable %a, %b : !shape.shape, !shape.shape
  %2 = shape.cstr_require %ok, "message"
  %all = shape.assuming_all %0, %1, %2
  return %all : !shape.witness
}

// -----

func.func @false() -> !shape.witness {
  %a = shape.const_shape [2] : !shape.shape
  %b = shape.const_shape [3] : !shape.shape
  // expected-error @below {{can never hold: shapes are not equal: [2] and [3]}}
  %0 = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
  return %0 : !shape.witness
}
