// RUN: tir-opt %s --tir-to-nvvm-pipeline=chip=sm_90 | FileCheck %s
// RUN: tir-opt %s --tir-place-buffers --tir-to-gpu | FileCheck %s --check-prefix=LAUNCH
// RUN: tir-opt %s --tir-to-nvvm-pipeline="target=cuda-emu sanitize" \
// RUN:   | %preload mlir-runner -e main --shared-libs=%gpu_runner | FileCheck %s --check-prefix=RESULT
// RUN: %if cuda-gpu %{ tir-opt %s --tir-to-nvvm-pipeline --tir-embed-kernels \
// RUN:   | %preload mlir-runner -e main --shared-libs=%gpu_runner | FileCheck %s --check-prefix=RESULT %}
// RUN: not tir-opt %s --tir-to-nvvm-pipeline=chip=sm_70 2>&1 | FileCheck %s --check-prefix=CHIP

// CHECK: llvm.call @tirCudaLaunch
// CHECK: gpu.module @kernels [#nvvm.target<O = 3, chip = "sm_90"
// CHECK: llvm.func @main_kernel(
// CHECK: llvm.func @main_kernel_0(
// CHECK: nvvm.shfl.sync
// CHECK-NOT: gpu.module

// LAUNCH-COUNT-2: gpu.launch
// LAUNCH: gpu.shuffle xor
// LAUNCH: gpu.barrier

// RESULT: 2.016000e+03
// CHIP: error: unknown chip 'sm_70'

func.func @main() -> f32 {
  %zero = arith.constant 0.0 : f32
  %X = tir.alloc_buffer "X" : memref<64xf32>
  %S = tir.alloc_buffer "S" : memref<f32>
  tir.for bound "blockIdx.x" %i in 64 {
    %whole = arith.index_cast %i : index to i32
    %x = arith.sitofp %whole : i32 to f32
    tir.store %x, %X[%i] : memref<64xf32>
  }
  tir.store %zero, %S[] : memref<f32>
  tir.for bound "threadIdx.x" %i in 64 {
    %old = tir.load %S[] : memref<f32>
    %x = tir.load %X[%i] : memref<64xf32>
    %new = arith.addf %old, %x : f32
    tir.store %new, %S[] : memref<f32>
  }
  %sum = tir.load %S[] : memref<f32>
  return %sum : f32
}
