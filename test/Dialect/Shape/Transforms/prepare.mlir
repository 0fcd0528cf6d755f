// RUN: tir-opt %s --tir-prepare-pipeline | FileCheck %s --check-prefixes=CHECK,RUNTIME
// RUN: tir-opt %s --tir-prepare-pipeline=shape-checks=assume \
// RUN:   | FileCheck %s --check-prefixes=CHECK,ASSUME --implicit-check-not=tir.check
// RUN: tir-opt %s --tir-prepare-pipeline --tir-apply-schedule | FileCheck %s --check-prefix=SPLIT

// CHECK-LABEL: @copy(
// CHECK:         %[[N:.*]] = memref.dim %arg0
// RUNTIME:       tir.check %{{.*}}, "shapes are not equal: [{}] and [{}]"
// RUNTIME:       tir.check %{{.*}}, "whole vectors"
// ASSUME-COUNT-2: tir.assume
// CHECK:         tir.for %i in %[[N]] {
// SPLIT:         tir.for %i_1 in 8
// SPLIT-NOT:     where
// SPLIT:         return
func.func @copy(%X: memref<?xf32>, %Y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %x = shape.shape_of %X : memref<?xf32> -> !shape.shape
  %y = shape.shape_of %Y : memref<?xf32> -> !shape.shape
  %same = shape.cstr_eq %x, %y : !shape.shape, !shape.shape
  shape.assuming %same {
    %n = memref.dim %Y, %c0 : memref<?xf32>
    %rest = arith.remui %n, %c8 : index
    %whole = arith.cmpi eq, %rest, %c0 : index
    %w = shape.cstr_require %whole, "whole vectors"
    tir.for %i in %n {
      tir.block "B" (spatial %vi in %n = %i) {
        %v = tir.load %X[%vi] : memref<?xf32>
        tir.store %v, %Y[%vi] : memref<?xf32>
      }
    }
  }
  return
}

// The broadcast does not repeat the constraint's check, at any rank.

// CHECK-LABEL: @once(
// RUNTIME:       tir.check %{{.*}}, "shapes cannot be broadcast: {} and {}"
// CHECK-NOT:     cannot be broadcast
// CHECK:         return
func.func @once(%a: tensor<?xindex>, %b: tensor<?xindex>) -> tensor<?xindex> {
  %w = shape.cstr_broadcastable %a, %b : tensor<?xindex>, tensor<?xindex>
  %r = shape.broadcast %a, %b : tensor<?xindex>, tensor<?xindex> -> tensor<?xindex>
  return %r : tensor<?xindex>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %i = transform.tir.get_loop "i" in %root
    %i0, %i1 = transform.tir.split %i by [?, 8]
    transform.yield
  }
}
