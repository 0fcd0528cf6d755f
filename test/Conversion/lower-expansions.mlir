// RUN: tir-opt %s --tir-lower-expansions | FileCheck %s
// RUN: tir-run %s | FileCheck %s --check-prefix=RESULT

// CHECK-LABEL: @part
// CHECK-NOT: memref.expand_shape
// CHECK: memref.reinterpret_cast {{.*}} to memref<?x2x?xi32, strided<[?, ?, 2], offset: 1>>
func.func private @part(%odd: memref<?xi32, strided<[2], offset: 1>>, %n: index, %m: index) -> i32 {
  %c1 = arith.constant 1 : index
  %view = memref.expand_shape %odd [[0, 1, 2]] output_shape [%n, 2, %m]
      : memref<?xi32, strided<[2], offset: 1>> into memref<?x2x?xi32, strided<[?, ?, 2], offset: 1>>
  %element = memref.load %view[%c1, %c1, %c1] : memref<?x2x?xi32, strided<[?, ?, 2], offset: 1>>
  return %element : i32
}

// The place is 1 + 2 * (6 + 3 + 1).
// RESULT: result 0: {{.*}}21
func.func @main() -> i32 {
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c12 = arith.constant 12 : index
  %all = memref.alloca() : memref<24xi32>
  affine.for %i = 0 to 24 {
    %number = arith.index_cast %i : index to i32
    memref.store %number, %all[%i] : memref<24xi32>
  }
  %odd = memref.subview %all[1] [%c12] [2] : memref<24xi32> to memref<?xi32, strided<[2], offset: 1>>
  %element = call @part(%odd, %c2, %c3) : (memref<?xi32, strided<[2], offset: 1>>, index, index) -> i32
  return %element : i32
}
