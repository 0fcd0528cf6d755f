// RUN: tir-opt %s --tir-lower-shape \
// RUN:   | FileCheck %s --implicit-check-not=shape. --implicit-check-not=scf.for \
// RUN:     --implicit-check-not=tensor.generate --implicit-check-not=tensor.from_elements

// A known rank stays index values, in a branch, a call and a reduction.

// CHECK-LABEL: func private @swap(%{{.*}}: index, %{{.*}}: index) -> (index, index)
func.func private @swap(%s: tensor<?xindex>) -> tensor<?xindex> {
  %c1 = arith.constant 1 : index
  %a, %b = "shape.split_at"(%s, %c1) : (tensor<?xindex>, index) -> (tensor<?xindex>, tensor<?xindex>)
  %r = shape.concat %b, %a : tensor<?xindex>, tensor<?xindex> -> tensor<?xindex>
  return %r : tensor<?xindex>
}

// CHECK-LABEL: func @known_rank
// CHECK:         memref.dim
// CHECK:         scf.if %{{.*}} -> (index, index)
// CHECK:           call @swap
// CHECK:         tir.check %{{.*}}, "shapes cannot be broadcast: [{}, {}] and [{}]"
func.func @known_rank(%m: memref<?x3xf32>, %t: tensor<?xf32>, %flip: i1) -> index {
  %a = shape.shape_of %m : memref<?x3xf32> -> tensor<?xindex>
  %b = shape.shape_of %t : tensor<?xf32> -> !shape.shape
  %c = scf.if %flip -> tensor<?xindex> {
    %swapped = func.call @swap(%a) : (tensor<?xindex>) -> tensor<?xindex>
    scf.yield %swapped : tensor<?xindex>
  } else {
    scf.yield %a : tensor<?xindex>
  }
  %both = shape.broadcast %c, %b : tensor<?xindex>, !shape.shape -> !shape.shape
  %zero = shape.const_size 0
  %sum = shape.reduce(%both, %zero) : !shape.shape -> !shape.size {
  ^bb0(%i: index, %extent: !shape.size, %before: !shape.size):
    %after = shape.add %before, %extent : !shape.size, !shape.size -> !shape.size
    shape.yield %after : !shape.size
  }
  %r = shape.size_to_index %sum : !shape.size
  return %r : index
}

// CHECK: func private @outside(index, tensor<?xindex>, tensor<?xindex>) -> i1
func.func private @outside(!shape.size, !shape.shape, !shape.value_shape) -> !shape.witness

// CHECK: func private @plain_data(%{{.*}}: tensor<2xindex>) -> tensor<2xindex>
func.func private @plain_data(%t: tensor<2xindex>) -> tensor<2xindex> {
  return %t : tensor<2xindex>
}
