// RUN: tir-opt %s --convert-scf-to-openmp --tir-hoist-thread-buffers \
// RUN:   | FileCheck %s --implicit-check-not=alloca_scope

// CHECK: omp.parallel
// CHECK-NEXT: memref.alloca() : memref<8xf32>
// CHECK-NEXT: omp.wsloop nowait
func.func @main(%n: index, %one: index, %x: f32) {
  scf.parallel (%i) = (%one) to (%n) step (%one) {
    %T = memref.alloca() : memref<8xf32>
    memref.store %x, %T[%one] : memref<8xf32>
  }
  return
}
