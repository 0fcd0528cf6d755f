// RUN: tir-opt %s --tir-profile-kernels | FileCheck %s

func.func private @kernel() attributes {tir.kernel = "0"} {
  return
}

func.func private @helper() {
  return
}

// CHECK-LABEL: func.func @main(
// CHECK: call @[[HOOK:.*]](%
// CHECK: call @kernel()
// CHECK: call @[[HOOK]](%
// CHECK-NEXT: call @helper()
// CHECK-NEXT: return
func.func @main() {
  call @kernel() : () -> ()
  call @helper() : () -> ()
  return
}
