// RUN: tir-opt %s --tir-set-target="cpu=neoverse-n1 triple=aarch64-unknown-linux-gnu chip=any" | FileCheck %s
// RUN: tir-opt %s --tir-set-target=chip=none | FileCheck %s --check-prefix=NONE
// RUN: not tir-opt %s --tir-set-target=cpu=z80 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: not tir-opt %s --tir-set-target=chip=sm_1 2>&1 | FileCheck %s --check-prefix=CHIP

// CHECK: {tir.chip = "sm_90", tir.cpu = "neoverse-n1", tir.triple = "aarch64-unknown-linux-gnu"}
// NONE: module {
// CPU: error: unknown CPU 'z80'
// CHIP: error: unknown chip 'sm_1'
module attributes {tir.chip = "sm_90"} {
}
