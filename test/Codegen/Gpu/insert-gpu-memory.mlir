// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-insert-gpu-memory | FileCheck %s

memref.global constant @one : memref<f32> = dense<1.0>

// CHECK-LABEL: func.func @main(
// CHECK: %[[ONE:.*]], %{{.*}} = gpu.alloc async
// CHECK: gpu.memcpy async [%{{.*}}] %[[ONE]]
// CHECK: %[[T:.*]] = gpu.alloc host_shared
// CHECK: scf.if
// CHECK-NEXT: gpu.launch
// CHECK-NEXT: memref.load %[[ONE]]
// CHECK: memref.load %[[T]]
// CHECK: gpu.launch
// CHECK-NEXT: memref.store
// CHECK: gpu.dealloc async [%{{.*}}] %[[T]]
// CHECK: gpu.dealloc async [%{{.*}}] %[[ONE]]
func.func @main(%a: memref<f32>, %n: index) attributes {tir.on_gpu} {
  %one = memref.get_global @one : memref<f32>
  %t = memref.alloc() : memref<f32>
  gpu.launch blocks(%b, %c, %d) in (%e = %n, %f = %n, %g = %n)
             threads(%h, %i, %j) in (%k = %n, %l = %n, %m = %n) {
    %x = memref.load %one[] : memref<f32>
    memref.store %x, %t[] : memref<f32>
    gpu.terminator
  }
  %y = memref.load %t[] : memref<f32>
  memref.store %y, %a[] : memref<f32>
  memref.dealloc %t : memref<f32>
  return
}

// -----

memref.global @state : memref<f32> = dense<1.0>

func.func @main() -> memref<f32> attributes {tir.on_gpu} {
  // expected-error @below {{only a constant that is not returned can be copied to the GPU; register @state}}
  %state = memref.get_global @state : memref<f32>
  return %state : memref<f32>
}

// -----

func.func @main(%a: memref<4xf32>, %i: index) -> vector<4xf32> attributes {tir.on_gpu} {
  // expected-error @below {{runs on the host, and cannot use a buffer that is on the GPU}}
  %v = vector.load %a[%i] : memref<4xf32>, vector<4xf32>
  return %v : vector<4xf32>
}
