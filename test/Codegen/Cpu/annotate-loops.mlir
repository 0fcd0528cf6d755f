// RUN: tir-opt %s --tir-annotate-loops --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @kernel(
// CHECK: } {loop_annotation = #llvm.loop_annotation<unroll = <disable = true>>}
func.func private @kernel(%X: memref<?xf32>, %v: vector<8xf32>, %n: index, %step: index)
    attributes {tir.kernel = "0"} {
  scf.for %i = %step to %n step %step {
    vector.store %v, %X[%i] : memref<?xf32>, vector<8xf32>
  }
  return
}

// No rule has chosen how far to unroll this one.
// CHECK-LABEL: @other(
// CHECK-NOT: loop_annotation
func.func @other(%X: memref<?xf32>, %v: vector<8xf32>, %n: index, %step: index) {
  scf.for %i = %step to %n step %step {
    vector.store %v, %X[%i] : memref<?xf32>, vector<8xf32>
  }
  return
}

// CHECK-LABEL: @scatter(
// CHECK: } {loop_annotation = #llvm.loop_annotation<vectorize = <disable = true>>}
func.func @scatter(%X: memref<?xf32>, %at: memref<?xindex>, %x: f32, %n: index, %step: index) {
  scf.for %i = %step to %n step %step {
    %place = memref.load %at[%i] : memref<?xindex>
    %is_inside = arith.cmpi ult, %place, %n : index
    scf.if %is_inside {
      memref.store %x, %X[%place] : memref<?xf32>
    }
  }
  return
}
