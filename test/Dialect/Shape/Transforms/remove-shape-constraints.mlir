// RUN: tir-opt %s --remove-shape-constraints | FileCheck %s
// RUN: tir-opt %s --remove-shape-constraints --canonicalize | FileCheck %s --check-prefix=CLEAN

// CHECK-LABEL: @broadcastable(
// CHECK-NEXT: %[[TRUE:.*]] = shape.const_witness true
// CHECK-NEXT: return %[[TRUE]]
func.func @broadcastable(%a: !shape.shape, %b: !shape.shape) -> !shape.witness {
  %witness = shape.cstr_broadcastable %a, %b : !shape.shape, !shape.shape
  return %witness : !shape.witness
}

// CHECK-LABEL: @equal(
// CHECK-NEXT: %[[TRUE:.*]] = shape.const_witness true
// CHECK-NEXT: return %[[TRUE]]
func.func @equal(%a: tensor<?xindex>, %b: tensor<?xindex>) -> !shape.witness {
  %witness = shape.cstr_eq %a, %b : tensor<?xindex>, tensor<?xindex>
  return %witness : !shape.witness
}

// CHECK-LABEL: @assuming_all(
// CHECK-NEXT: %[[TRUE:.*]] = shape.const_witness true
// CHECK-NEXT: shape.assuming %[[TRUE]]
// CLEAN-LABEL: @assuming_all(
// CLEAN-NEXT: %[[SUM:.*]] = arith.addi
// CLEAN-NEXT: return %[[SUM]]
func.func @assuming_all(%a: !shape.shape, %b: !shape.shape, %x: i32) -> i32 {
  %first = shape.cstr_broadcastable %a, %b : !shape.shape, !shape.shape
  %second = shape.cstr_eq %a, %b : !shape.shape, !shape.shape
  %both = shape.assuming_all %first, %second
  %result = shape.assuming %both -> i32 {
    %sum = arith.addi %x, %x : i32
    shape.assuming_yield %sum : i32
  }
  return %result : i32
}
