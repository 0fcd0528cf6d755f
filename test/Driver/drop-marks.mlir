// RUN: tir-opt %s --split-input-file --tir-drop-marks | FileCheck %s \
// RUN:   --implicit-check-not=tir.in_bounds --implicit-check-not=tir.noalias \
// RUN:   --implicit-check-not=tir.spare_lanes --implicit-check-not=tir.relay \
// RUN:   --implicit-check-not=tir.read_only --implicit-check-not=tir.kernel \
// RUN:   --implicit-check-not=tir.constant --implicit-check-not=_tir_call_

// CHECK: module attributes {tir.cpu = "haswell"}
module attributes {tir.cpu = "haswell", tir.in_bounds} {
  // CHECK-LABEL: @proofs(
  func.func @proofs(%X: memref<8xi64>, %k: index, %ok: i1) attributes {tir.noalias = array<i64: 1>} {
    %x = tir.load %X[%k] {tir.in_bounds} : memref<8xi64>
    tir.store %x, %X[0] {tir.spare_lanes} : memref<8xi64>
    tir.check %ok, "{}" (%x : i64) {tir.relay}
    return
  }
  func.func @_tir_call_proofs(%X: memref<8xi64>) attributes {tir.entry_point} {
    return
  }
}

// -----

func.func private @second(%a: memref<4xf32>, %b: memref<4xf32>) -> memref<4xf32> {
  return %b : memref<4xf32>
}

// Both go through a call and a loop, and only the second is then written.
// CHECK-LABEL: @read_only(
// CHECK-SAME: %arg0: memref<4xf32> {tir.read_only}, %arg1: memref<4xf32>, %arg2: index)
func.func @read_only(%A: memref<4xf32> {tir.read_only}, %B: memref<4xf32> {tir.read_only}, %n: index) {
  %C = call @second(%A, %B) : (memref<4xf32>, memref<4xf32>) -> memref<4xf32>
  %R:2 = scf.for %i = %n to %n step %n iter_args(%a = %A, %c = %C) -> (memref<4xf32>, memref<4xf32>) {
    scf.yield %a, %c : memref<4xf32>, memref<4xf32>
  }
  memref.copy %R#0, %R#1 : memref<4xf32> to memref<4xf32>
  return
}

// -----

// CHECK-LABEL: @kernel(
// CHECK-SAME: {tir.constant}) attributes {tir.kernel = "1"}
func.func private @kernel(%A: memref<4xf32> {tir.constant}) attributes {tir.kernel = "1"} {
  return
}

// CHECK-LABEL: @keeps_its_buffer(
func.func private @keeps_its_buffer(%A: memref<4xf32> {tir.constant}, %Slot: memref<memref<4xf32>>)
    attributes {tir.kernel = "2"} {
  memref.store %A, %Slot[] : memref<memref<4xf32>>
  return
}
