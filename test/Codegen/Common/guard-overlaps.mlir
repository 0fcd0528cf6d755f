// RUN: tir-opt %s --tir-guard-overlaps | FileCheck %s

// CHECK-LABEL: func.func private @copy_apart(
// CHECK-SAME: tir.auto_schedule
// CHECK-LABEL: func.func @copy(
// CHECK-NOT: tir.auto_schedule
// CHECK-COUNT-2: memref.extract_aligned_pointer_as_index
// CHECK: cf.cond_br %{{.*}}, ^[[APART:.*]], ^[[PLAIN:.*]]
// CHECK: ^[[APART]]:
// CHECK-NEXT: call @copy_apart
// CHECK: ^[[PLAIN]]:
// CHECK-NEXT: tir.load
func.func @copy(%X: memref<f32>, %Y: memref<f32>) attributes {tir.auto_schedule} {
  %x = tir.load %X[] : memref<f32>
  tir.store %x, %Y[] : memref<f32>
  return
}

// CHECK-NOT: @one_buffer_apart
// CHECK-LABEL: func.func @one_buffer(
// CHECK-NEXT: tir.store
func.func @one_buffer(%Y: memref<f32>, %x: f32) attributes {tir.auto_schedule} {
  tir.store %x, %Y[] : memref<f32>
  return
}
