// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-check-gpu-ops \
// RUN:   | FileCheck %s --implicit-check-not=async

// CHECK-LABEL: func.func @main(
// CHECK: %[[D:.*]] = gpu.alloc (
// CHECK: tir.check {{.*}} "gpu.memcpy cannot copy the shape
// CHECK: gpu.memcpy %[[D]]
// CHECK: gpu.wait
// CHECK: llvm.call @tirGpuCheck
// CHECK: memref.load
func.func @main(%h: memref<4xf32>, %n: index) -> f32 {
  %start = gpu.wait async
  %d, %made = gpu.alloc async [%start] (%n) : memref<?xf32>
  %copied = gpu.memcpy async [%made] %d, %h : memref<?xf32>, memref<4xf32>
  gpu.wait [%copied]
  %s = gpu.alloc host_shared () : memref<f32>
  %x = memref.load %s[] : memref<f32>
  return %x : f32
}

// -----

func.func private @read(%b: memref<f32>) -> f32 {
  // expected-error @below {{the host uses a buffer that is on the GPU; copy it with gpu.memcpy}}
  %x = memref.load %b[] : memref<f32>
  return %x : f32
}

func.func @main() -> f32 {
  // expected-note @below {{it is allocated here}}
  %d = gpu.alloc () : memref<f32>
  %x = call @read(%d) : (memref<f32>) -> f32
  return %x : f32
}
