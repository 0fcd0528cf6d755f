// The pipeline's output needs nothing of ours to run.

// RUN: tir-opt %s --tir-to-llvm-pipeline -o %t
// RUN: mlir-runner %t -e main --entry-point-result=void --shared-libs=%runner_libs \
// RUN:   | FileCheck %s
// RUN: not mlir-runner %t -e fails --entry-point-result=void --shared-libs=%runner_libs 2>&1 \
// RUN:   | FileCheck %s --check-prefix=FAILS

// The sum of the squares below %n.
func.func @squares(%n: index, %limit: index) -> index {
  %T = tir.alloc_buffer "T" (%n) : memref<?xindex>
  %S = tir.alloc_buffer "S" : memref<index>
  tir.for parallel %i in %n ceildiv 4 {
    tir.for vectorized %j in 4 {
      tir.block "square" (spatial %v in %n = %i * 4 + %j) where (%i * 4 + %j < %n) {
        %square = arith.muli %v, %v : index
        %ok = arith.cmpi slt, %square, %limit : index
        // FAILS: mlir-runner.mlir:[[@LINE+1]]:9: error: 100% of {9} squared is 81
        tir.check %ok, "100% of {{{}} squared is {}" (%v, %square : index, index)
        tir.store %square, %T[%v] : memref<?xindex>
      }
    }
  }
  %zero = arith.constant 0 : index
  tir.store %zero, %S[] : memref<index>
  tir.for %i in %n {
    %s = tir.load %S[] : memref<index>
    %t = tir.load %T[%i] : memref<?xindex>
    %sum = arith.addi %s, %t : index
    tir.store %sum, %S[] : memref<index>
  }
  %total = tir.load %S[] : memref<index>
  return %total : index
}

func.func @main() {
  %ten = arith.constant 10 : index
  %limit = arith.constant 82 : index
  %total = call @squares(%ten, %limit) : (index, index) -> index
  // CHECK: 285
  vector.print %total : index
  return
}

func.func @fails() {
  %ten = arith.constant 10 : index
  %limit = arith.constant 81 : index
  %total = call @squares(%ten, %limit) : (index, index) -> index
  return
}
