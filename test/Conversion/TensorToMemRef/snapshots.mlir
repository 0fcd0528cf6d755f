// RUN: tir-opt %s --linalg-to-tir | FileCheck %s

// The tensor is what is written after it was made, and the buffer is a temporary.
// CHECK-LABEL: func @converted
//       CHECK: %[[BUFFER:.*]] = tir.alloc_buffer
//       CHECK: memref.store %{{.*}}, %[[BUFFER]]
//       CHECK: tir.load %[[BUFFER]]
func.func @converted(%x: f32) -> tensor<f32> {
  %buffer = memref.alloc() : memref<f32>
  %tensor = bufferization.to_tensor %buffer : memref<f32> to tensor<f32>
  memref.store %x, %buffer[] : memref<f32>
  %negated = arith.negf %tensor : tensor<f32>
  return %negated : tensor<f32>
}

// This one is what the buffer holds at the time.
// CHECK-LABEL: func @written_later
//  CHECK-SAME: (%[[BUFFER:.*]]: memref<f32>,
//       CHECK: tir.load %[[BUFFER]]
//       CHECK: memref.store %{{.*}}, %[[BUFFER]]
func.func @written_later(%buffer: memref<f32>, %x: f32) -> tensor<f32> {
  %tensor = bufferization.to_tensor %buffer : memref<f32> to tensor<f32>
  memref.store %x, %buffer[] : memref<f32>
  %negated = arith.negf %tensor : tensor<f32>
  return %negated : tensor<f32>
}
