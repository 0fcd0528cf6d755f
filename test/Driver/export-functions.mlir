// RUN: tir-opt %s --tir-export-functions=names=hidden | FileCheck %s
// RUN: not tir-opt %s --tir-export-functions=names=missing 2>&1 | FileCheck %s --check-prefix=MISSING

// MISSING: error: no function with a body is named "missing"

// CHECK-LABEL: func.func @rank(
// CHECK-SAME:    %[[EXTENTS:.*]]: tensor<?xindex>) -> index
// CHECK:         %[[SHAPE:.*]] = shape.from_extent_tensor %[[EXTENTS]]
// CHECK:         %[[SIZE:.*]] = call @[[INNER:.*]](%[[SHAPE]])
// CHECK:         shape.size_to_index %[[SIZE]]
// CHECK:       func.func private @[[INNER]](
func.func @rank(%shape: !shape.shape) -> !shape.size {
  %rank = shape.rank %shape : !shape.shape -> !shape.size
  return %rank : !shape.size
}

// CHECK: func.func @hidden()
func.func private @hidden() {
  return
}

// CHECK: func.func private @helper()
func.func private @helper() {
  return
}
