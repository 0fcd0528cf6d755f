// RUN: tir-opt %s --verify-diagnostics --remarks-filter=tir-checks --tir-check-accesses=only-unproved

func.func @gather(%X: memref<100xf32>, %I: memref<16xindex>, %Y: memref<16xf32>) {
  tir.for %j in 16 {
    %index = tir.load %I[%j] : memref<16xindex>
    // expected-remark @below {{the read of X is checked inside a loop: it is not proved to be in bounds, and a subscript is loaded or computed there}}
    %x = tir.load %X[%index] : memref<100xf32>
    tir.store %x, %Y[%j] : memref<16xf32>
  }
  return
}

func.func @after_a_check(%Y: memref<?xf32>, %x: f32, %ok: i1) {
  tir.for %j in 16 {
    tir.check %ok, "no"
    // expected-remark @below {{the write to Y is checked inside a loop: it is not proved to be in bounds, and another check there may have to fail first}}
    tir.store %x, %Y[%j] : memref<?xf32>
  }
  return
}

func.func @divides(%Y: memref<16xi32>, %x: i32) {
  tir.for %j in 16 {
    %y = tir.load %Y[%j] : memref<16xi32>
    // expected-remark @below {{'arith.divsi' is checked inside a loop: its divisor may be 0}}
    %quotient = arith.divsi %x, %y : i32
    tir.store %quotient, %Y[%j] : memref<16xi32>
  }
  return
}

// This check leaves its loop.
func.func @hoisted(%Y: memref<?xf32>, %x: f32) {
  tir.for %j in 16 {
    tir.store %x, %Y[%j] : memref<?xf32>
  }
  return
}
