// RUN: tir-opt %s --tir-set-target=chip=sm_90 --tir-outline-kernels | FileCheck %s

// CHECK-LABEL: func.func @main(
// CHECK: gpu.launch_func @kernels::@[[FIRST:[a-z_0-9]*]]
// CHECK: gpu.launch_func @kernels::@[[SECOND:[a-z_0-9]*]]
// CHECK: gpu.module @kernels [#nvvm.target<{{.*}}chip = "sm_90"
// CHECK-DAG: gpu.func @[[FIRST]](
// CHECK-DAG: gpu.func @[[SECOND]](
// CHECK-DAG: func.func private @helper(
// CHECK-NOT: gpu.module
func.func private @helper() {
  return
}

func.func @main(%n: index) {
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
             threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    func.call @helper() : () -> ()
    gpu.terminator
  }
  gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n)
             threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
    gpu.terminator
  }
  return
}
