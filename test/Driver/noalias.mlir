// RUN: tir-opt %s --tir-to-llvm-pipeline | FileCheck %s

// CHECK-LABEL: llvm.func @apart(
// CHECK-COUNT-2: llvm.noalias
func.func @apart(%A: memref<f32>, %B: memref<f32>) {
  %x = tir.load %A[] : memref<f32>
  tir.store %x, %B[] : memref<f32>
  return
}

// CHECK-LABEL: llvm.func @aliased(
// CHECK-NOT: llvm.noalias
// CHECK: llvm.return
func.func private @aliased(%A: memref<f32>, %B: memref<f32>) {
  %x = tir.load %A[] : memref<f32>
  tir.store %x, %B[] : memref<f32>
  return
}

func.func @caller(%X: memref<f32>) {
  call @aliased(%X, %X) : (memref<f32>, memref<f32>) -> ()
  return
}
