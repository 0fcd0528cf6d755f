// RUN: tir-opt %s --tir-use-device-memory | FileCheck %s

// CHECK-LABEL: func.func @on_the_device(
// CHECK: llvm.call @tirCudaCopy
func.func @on_the_device(%X: memref<f32>) -> f32 {
  %x = memref.load %X[] : memref<f32>
  return %x : f32
}

// CHECK-LABEL: func.func @on_the_stack(
// CHECK-NOT: llvm.call
func.func @on_the_stack(%x: f32) {
  %T = memref.alloca() : memref<f32>
  memref.store %x, %T[] : memref<f32>
  return
}
