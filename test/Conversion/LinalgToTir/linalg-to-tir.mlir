// RUN: tir-opt %s --split-input-file --linalg-to-tir | FileCheck %s
// RUN: tir-opt %s --split-input-file --linalg-to-tir --tir-to-linalg \
// RUN:   | mlir-opt --split-input-file | FileCheck %s --check-prefix=BACK --implicit-check-not=tir.for

// CHECK-LABEL: @fill_becomes_init
// CHECK-SAME:  tir.auto_schedule
// CHECK-NOT:   tir.block "fill"
// CHECK:       tir.block "matmul" (spatial {{.*}}, spatial {{.*}}, reduce
// CHECK-NEXT:    tir.init
// BACK-LABEL:  @fill_becomes_init
// BACK:        linalg.generic {{.*}} ["parallel", "parallel"]
// BACK:        linalg.generic {{.*}} ["parallel", "parallel", "reduction"]
func.func @fill_becomes_init(%a: tensor<4x5xf32>, %b: tensor<5x6xf32>) -> tensor<4x6xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x6xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x6xf32>) -> tensor<4x6xf32>
  %c = linalg.matmul ins(%a, %b : tensor<4x5xf32>, tensor<5x6xf32>)
      outs(%start : tensor<4x6xf32>) -> tensor<4x6xf32>
  return %c : tensor<4x6xf32>
}

// -----

// An empty reduction would run no init.
// CHECK-LABEL: @may_be_empty
// CHECK:       tir.block "fill"
// CHECK:       tir.block "dot"
// CHECK-NOT:   tir.init
func.func @may_be_empty(%a: memref<?xf32>, %sum: memref<f32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%sum : memref<f32>)
  linalg.dot ins(%a, %a : memref<?xf32>, memref<?xf32>) outs(%sum : memref<f32>)
  return
}

// -----

// CHECK-LABEL: @names
// CHECK:       tir.block "copy"
// CHECK:       tir.block "copy_1"
// CHECK:       linalg.copy {{.*}}complex
func.func @names(%a: memref<4xf32>, %b: memref<4xf32>, %c: memref<4xcomplex<f16>>) {
  linalg.copy ins(%a : memref<4xf32>) outs(%b : memref<4xf32>)
  linalg.copy ins(%b : memref<4xf32>) outs(%a : memref<4xf32>)
  linalg.copy ins(%c : memref<4xcomplex<f16>>) outs(%c : memref<4xcomplex<f16>>)
  return
}

// -----

// The last tile is a shorter view.
// BACK-LABEL: @tiled
// BACK:       scf.for
// BACK:         %[[SIZE:.*]] = arith.minsi
// BACK:         memref.subview {{.*}} [%{{.*}}] [1]
// BACK:         linalg.generic {{.*}} ["parallel"]
func.func @tiled(%a: memref<10xf32>, %b: memref<10xf32>) {
  tir.for %i in 3 { tir.for %j in 4 {
    tir.block "B" (spatial %v in 10 = %i * 4 + %j) where (%i * 4 + %j < 10) {
      %x = tir.load %a[%v] : memref<10xf32>
      tir.store %x, %b[%v] : memref<10xf32>
    }
  }}
  return
}

// -----

// BACK-LABEL: @scan
// BACK:       scf.for
// BACK-NOT:   linalg.generic
func.func @scan(%a: memref<10xf32>) {
  tir.for %i in 9 {
    tir.block "A" (spatial %v in 9 = %i) {
      %x = tir.load %a[%v] : memref<10xf32>
      tir.store %x, %a[%v + 1] : memref<10xf32>
    }
  }
  return
}

// -----

// CHECK-LABEL: @running_sum
// CHECK:       tir.block "generic" (spatial %[[I:[^ ]*]] {{.*}}, reduce %[[K:[^ ]*]] {{.*}}) {
// CHECK-NEXT:    tir.if (%[[K]] < %[[I]] + 1) {
// CHECK-COUNT-2:   tir.load
// CHECK-NEXT:      arith.addf
// CHECK-NEXT:      tir.store
func.func @running_sum(%x: memref<8xf32>, %sums: memref<8xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<8xf32>) outs(%sums : memref<8xf32>) {
  ^bb0(%term: f32, %old: f32):
    %i = linalg.index 0 : index
    %k = linalg.index 1 : index
    %counts = arith.cmpi sle, %k, %i : index
    %new = scf.if %counts -> f32 {
      %sum = arith.addf %old, %term : f32
      scf.yield %sum : f32
    } else {
      scf.yield %old : f32
    }
    linalg.yield %new : f32
  }
  return
}
