// RUN: tir-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect --tir-lower-shape

func.func @nothing_to_choose() {
  // expected-error @below {{needs at least one operand}}
  %r = "shape.any"() : () -> tensor<?xindex>
  return
}

// -----

func.func @unknown_extent() {
  // expected-error @below {{holds -1, and at run time a size is neither negative nor unknown}}
  %r = shape.const_shape [2, -1] : !shape.shape
  return
}

// -----

func.func @foreign_op(%s: !shape.shape) {
  // expected-error @below {{nothing tells what it does with it}}
  "other.use"(%s) : (!shape.shape) -> ()
  return
}

// -----

// expected-error @below {{inside which no shape type can be lowered}}
func.func private @nested(tuple<!shape.size>)

// -----

// expected-error @below {{must be in a function}}
%size = shape.const_size 1

// -----

func.func @scalable(%v: vector<[4]xf32>) {
  // expected-error @below {{cannot take the shape of a scalable vector}}
  %s = shape.shape_of %v : vector<[4]xf32> -> !shape.shape
  return
}

// -----

func.func @print_changes_type(%s: !shape.shape) {
  // expected-error @below {{gives ('!shape.size') for values of the types ('!shape.shape')}}
  %r = "shape.debug_print"(%s) : (!shape.shape) -> !shape.size
  return
}

// -----

func.func @wrong_element(%t: tensor<2xf32>, %s: !shape.shape) {
  %v = shape.with_shape %t, %s : tensor<2xf32>, !shape.shape
  // expected-error @below {{cannot give 'tensor<2xi32>' for a 'tensor<2xf32>'}}
  %r = shape.value_of %v : tensor<2xi32>
  return
}

// -----

func.func @mixed_elements(%a: tensor<2xf32>, %b: tensor<2xi32>, %s: !shape.shape, %c: i1) {
  %x = shape.with_shape %a, %s : tensor<2xf32>, !shape.shape
  %y = shape.with_shape %b, %s : tensor<2xi32>, !shape.shape
  %v = arith.select %c, %x, %y : !shape.value_shape
  // expected-error @below {{cannot tell the type of the value}}
  %r = shape.value_of %v : tensor<2xi32>
  return
}
