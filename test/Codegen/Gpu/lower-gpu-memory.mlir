// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-lower-gpu-memory | FileCheck %s

// A loop of the host gets one copy of an argument, and not one for each element.
// CHECK-LABEL: func.func @main(
// CHECK: llvm.call @tirCudaBegin
// CHECK: llvm.call @tirGpuAllocate
// CHECK: llvm.call @tirGpuStage
// CHECK: affine.for
// CHECK-NEXT: affine.store
// CHECK: llvm.call @tirGpuUnstage
// CHECK: llvm.call @tirGpuCopy
// CHECK: llvm.call @tirCudaWait
// CHECK: llvm.call @tirGpuEnd
func.func @main(%a: memref<4xf32>, %x: f32) {
  %d = gpu.alloc () : memref<4xf32>
  affine.for %i = 0 to 4 {
    affine.store %x, %a[%i] : memref<4xf32>
  }
  gpu.memcpy %d, %a : memref<4xf32>, memref<4xf32>
  gpu.wait
  return
}

// -----

func.func @main() {
  // expected-error @below {{gpu.alloc cannot make a buffer with a layout}}
  %d = gpu.alloc () : memref<4xf32, strided<[2]>>
  return
}

// -----

func.func @main() {
  // expected-error @below {{its memory space must be a number or none}}
  %d = gpu.alloc () : memref<4xf32, #gpu.address_space<global>>
  return
}

// -----

func.func private @view(memref<f32>) -> memref<f32>

func.func @main() {
  %s = gpu.alloc host_shared () : memref<f32>
  // expected-error @below {{outside code that returns a buffer can only take buffers that are sure to be the host's}}
  %v = call @view(%s) : (memref<f32>) -> memref<f32>
  return
}
