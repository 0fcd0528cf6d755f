// RUN: tir-opt %s --tir-expand-complex | FileCheck %s

// A product stays whole only for the vectorizer.

// CHECK-LABEL: @squares
// CHECK-NOT:   complex.mul
// CHECK:       arith.mulf
// CHECK:       tir.for vectorized
// CHECK:         complex.mul
// CHECK-NOT:     complex.conj
// CHECK:         arith.negf
func.func @squares(%X: memref<8xcomplex<f32>>, %z: complex<f32>) {
  %square = complex.mul %z, %z : complex<f32>
  tir.for vectorized %i in 8 {
    %x = tir.load %X[%i] : memref<8xcomplex<f32>>
    %product = complex.mul %x, %square : complex<f32>
    %y = complex.conj %product : complex<f32>
    tir.store %y, %X[%i] : memref<8xcomplex<f32>>
  }
  return
}
