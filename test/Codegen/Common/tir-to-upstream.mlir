// RUN: tir-opt %s --split-input-file --verify-diagnostics --tir-to-upstream \
// RUN:   | FileCheck %s --implicit-check-not=tir.

// CHECK-LABEL: func.func @main(
// CHECK-SAME: {other.mark}
// CHECK: cf.assert %{{.*}}, "? is not 4"
module attributes {tir.chip = "sm_80"} {
  func.func @main(%ok: i1, %n: i64 {tir.name = "n", other.mark}) attributes {tir.auto_schedule} {
    %four = arith.constant 4 : i64
    tir.check %ok, "{} is not {}" (%n, %four : i64, i64)
    return
  }
}

// -----

func.func @main() {
  // expected-error @below {{must be lowered before --tir-to-upstream}}
  tir.for %i in 4 {
  }
  return
}
