// REQUIRES: x86
// RUN: tir-compile %s --cpu znver4 --emit asm -o - | FileCheck %s

// A vector of nine is loaded in two parts, which LLVM alone cannot do.
// CHECK: vmov
func.func @main(%x: memref<9xbf16>, %y: memref<9xbf16>) {
  tir.for vectorized %i in 9 {
    %element = tir.load %x[%i] : memref<9xbf16>
    tir.store %element, %y[%i] : memref<9xbf16>
  }
  return
}
