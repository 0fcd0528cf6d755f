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

func.func @no_check(%X: memref<16x16xf16>, %i: index) {
  // expected-error @below {{there is no check that 'gpu.subgroup_mma_load_matrix' stays in bounds}}
  %tile = gpu.subgroup_mma_load_matrix %X[%i, %i] {leadDimension = 16 : index}
      : memref<16x16xf16> -> !gpu.mma_matrix<16x16xf16, "AOp">
  return
}
