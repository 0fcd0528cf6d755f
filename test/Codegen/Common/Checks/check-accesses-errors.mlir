// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-check-accesses

func.func @freed() -> f32 {
  %X = memref.alloc() : memref<f32>
  // expected-note @below {{it is freed here}}
  memref.dealloc %X : memref<f32>
  // expected-error @below {{this uses a buffer that is freed}}
  %x = memref.load %X[] : memref<f32>
  return %x : f32
}

// -----

func.func @no_check(%X: memref<8xf32>, %Y: memref<8xf32>) {
  // expected-error @below {{there is no check that 'gpu.memcpy' stays in bounds}}
  gpu.memcpy %Y, %X : memref<8xf32>, memref<8xf32>
  return
}
