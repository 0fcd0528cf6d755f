// RUN: tir-opt %s --tir-annotate-kernels | FileCheck %s

gpu.module @kernels {
  // CHECK: llvm.mlir.global external @dynamic()
  llvm.mlir.global internal @dynamic() {addr_space = 3 : i32} : !llvm.array<0 x i8>
  // CHECK: llvm.mlir.global internal @tile()
  llvm.mlir.global internal @tile() {addr_space = 3 : i32} : !llvm.array<32 x f32>

  llvm.func @__nv_fabsf(f32) -> f32

  // CHECK: llvm.func internal @helper(
  // CHECK-NEXT: llvm.intr.fabs
  llvm.func @helper(%x: f32) -> f32 {
    %y = llvm.call @__nv_fabsf(%x) : (f32) -> f32
    llvm.return %y : f32
  }
}
