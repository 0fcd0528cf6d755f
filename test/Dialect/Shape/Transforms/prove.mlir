// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-prove-shape-constraints=remarks | FileCheck %s

// CHECK-LABEL: @facts
// CHECK:         %[[FIRST:.*]] = shape.cstr_eq
// CHECK-NEXT:    shape.cstr_eq
// CHECK-NOT:     shape.cstr_
// CHECK:         %[[TRUE:.*]] = shape.const_witness true
// CHECK:         return %[[FIRST]], %[[TRUE]]
func.func @facts(%a: tensor<?xindex>, %b: tensor<?xindex>, %c: tensor<?xindex>)
    -> (!shape.witness, !shape.witness) {
  // expected-remark @below {{not proved, and kept}}
  // expected-note @below {{the earlier one}}
  %0 = shape.cstr_eq %a, %b : tensor<?xindex>, tensor<?xindex>
  // expected-remark @below {{not proved, and kept}}
  %1 = shape.cstr_eq %b, %c : tensor<?xindex>, tensor<?xindex>
  // expected-remark @below {{merged with an earlier one}}
  %2 = shape.cstr_eq %b, %a : tensor<?xindex>, tensor<?xindex>
  // expected-remark @below {{proved, and dropped}}
  %3 = shape.cstr_broadcastable %c, %a : tensor<?xindex>, tensor<?xindex>
  return %2, %3 : !shape.witness, !shape.witness
}

// -----

func.func @unknown_ranks(%x: tensor<*xf32>, %y: tensor<*xf32>, %c: tensor<?xindex>) {
  %a = shape.shape_of %x : tensor<*xf32> -> tensor<?xindex>
  %b = shape.shape_of %y : tensor<*xf32> -> tensor<?xindex>
  // expected-remark @below {{not proved}}
  %0 = shape.cstr_broadcastable %a, %b : tensor<?xindex>, tensor<?xindex>
  shape.assuming %0 {
    %both = shape.broadcast %a, %b : tensor<?xindex>, tensor<?xindex> -> tensor<?xindex>
    %again = shape.shape_of %x : tensor<*xf32> -> tensor<?xindex>
    %scalar = shape.const_shape [] : tensor<0xindex>
    // expected-remark-re @below {{constraint {{proved|merged}}}}
    %1 = shape.cstr_broadcastable %both, %again, %scalar
        : tensor<?xindex>, tensor<?xindex>, tensor<0xindex>
    // expected-note @-8 {{the earlier one}}
    // expected-remark @below {{not proved}}
    %2 = shape.cstr_broadcastable %b, %c : tensor<?xindex>, tensor<?xindex>
    // Broadcasting is not transitive.
    // expected-remark @below {{not proved}}
    %3 = shape.cstr_broadcastable %a, %c : tensor<?xindex>, tensor<?xindex>
  }
  return
}

// -----

func.func @arithmetic(%t: tensor<?x?xf32>, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %t, %c0 : tensor<?x?xf32>
  %n = tensor.dim %t, %c1 : tensor<?x?xf32>
  %twice = arith.addi %k, %k : index
  %next = arith.addi %twice, %c1 : index
  %odd = affine.apply affine_map<()[k] -> (2 * k + 1)>()[%k]
  %area = shape.mul %n, %m : index, index -> index
  %flat = tensor.collapse_shape %t [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
  %length = tensor.dim %flat, %c0 : tensor<?xf32>
  %lhs = shape.from_extents %next, %area : index, index
  %rhs = shape.from_extents %odd, %length : index, index
  // expected-remark @below {{proved, and dropped}}
  %0 = shape.cstr_eq %lhs, %rhs : !shape.shape, !shape.shape

  %more = arith.addi %m, %c1 : index
  %grows = arith.cmpi sgt, %more, %m : index
  // expected-remark @below {{proved, and dropped}}
  %1 = shape.cstr_require %grows, "a size does not wrap"
  %above = arith.addi %k, %c1 : index
  %fits = arith.cmpi sgt, %above, %k : index
  // expected-remark @below {{not proved}}
  %2 = shape.cstr_require %fits, "any other index may"
  return
}

// -----

// The broadcast has no side effects and may yet be removed, so it proves nothing.
func.func @pure_ops_teach_nothing(%a: tensor<1xindex>, %b: tensor<1xindex>) {
  %unused = shape.broadcast %a, %b : tensor<1xindex>, tensor<1xindex> -> tensor<1xindex>
  %c = shape.any %a, %unused : tensor<1xindex>, tensor<1xindex> -> tensor<1xindex>
  // expected-remark @below {{not proved}}
  %0 = shape.cstr_broadcastable %c, %b : tensor<1xindex>, tensor<1xindex>
  return
}

// -----

// CHECK-LABEL: @hoisting(
// CHECK-SAME:      %{{.*}}: memref<i1>, %{{.*}}: index, %[[A:.*]]: i1, %[[B:.*]]: i1, %[[C:.*]]: i1)
// CHECK-NEXT:    %[[BOTH:.*]] = arith.andi %[[A]], %[[B]]
// CHECK-NEXT:    shape.cstr_require %[[BOTH]], "in a loop that runs"
// CHECK:         memref.load
// CHECK-NEXT:    shape.cstr_require %{{.*}}, "loaded"
// CHECK:         scf.for
// CHECK:         scf.for
// CHECK-NEXT:      shape.cstr_require %[[C]], "in a loop that may not"
// CHECK:         scf.if
// CHECK-NEXT:      shape.cstr_require %[[C]], "in a branch"
func.func @hoisting(%flag: memref<i1>, %n: index, %a: i1, %b: i1, %c: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %loaded = memref.load %flag[] : memref<i1>
  scf.for %i = %c0 to %c1 step %c1 {
    %both = arith.andi %a, %b : i1
    // expected-remark @below {{not proved, and hoisted}}
    %0 = shape.cstr_require %both, "in a loop that runs"
  }
  scf.for %i = %c0 to %n step %c1 {
    memref.store %a, %flag[] : memref<i1>
    // expected-remark @below {{not proved, and hoisted}}
    %0 = shape.cstr_require %c, "in a loop that may not"
    %inside = arith.cmpi slt, %i, %n : index
    // expected-remark @below {{proved, and dropped}}
    %1 = shape.cstr_require %inside, "the loop's own bound"
  }
  %empty = arith.cmpi eq, %n, %c0 : index
  scf.if %empty {
    // expected-remark @below {{not proved, and kept}}
    %0 = shape.cstr_require %c, "in a branch"
  }
  // expected-remark @below {{not proved, and hoisted}}
  %0 = shape.cstr_require %loaded, "loaded"
  return
}

// -----

// CHECK-LABEL: @guards
// CHECK:         cf.assert
// CHECK:         shape.assuming
// CHECK-NEXT:      arith.remsi
// CHECK:         scf.if
// CHECK:           shape.cstr_require %{{.*}}, "raised"
func.func @guards(%n: index, %m: index, %ok: i1, %w: !shape.witness) {
  cf.assert %ok, "first"
  // expected-remark @below {{proved, and dropped}}
  %0 = shape.cstr_require %ok, "second"
  shape.assuming %w {
    %rest = arith.remsi %n, %m : index
    %whole = arith.cmpi eq, %rest, %n : index
    // expected-remark @below {{not proved}}
    %1 = shape.cstr_require %whole, "divides"
  }
  %same = arith.cmpi eq, %n, %m : index
  scf.if %same {
    %no = arith.constant false
    // expected-warning @below {{this fails whenever it runs: raised}}
    // expected-remark @below {{not proved}}
    %2 = shape.cstr_require %no, "raised"
  }
  return
}

// -----

func.func @false(%t: tensor<?x3xf32>, %u: tensor<?x4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = shape.shape_of %t : tensor<?x3xf32> -> !shape.shape
  %b = shape.shape_of %u : tensor<?x4xf32> -> !shape.shape
  // expected-error @below {{can never hold: shapes cannot be broadcast: [s0, 3] and [s1, 4]}}
  %0 = shape.cstr_broadcastable %a, %b : !shape.shape, !shape.shape
  %n = tensor.dim %t, %c0 : tensor<?x3xf32>
  %next = arith.addi %n, %c1 : index
  %short = shape.from_extents %n : index
  %long = shape.from_extents %next : index
  // expected-error @below {{can never hold: shapes are not equal: [s0] and [s0 + 1]}}
  %1 = shape.cstr_eq %short, %long : !shape.shape, !shape.shape
  // Code that never runs may ask for anything.
  %negative = arith.cmpi slt, %n, %c0 : index
  scf.if %negative {
    %2 = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
  }
  return
}
