// RUN: tir-opt %s --tir-set-target="cpu=haswell triple=x86_64-unknown-linux-gnu" --tir-auto-schedule \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CPU
// RUN: tir-opt %s --tir-set-target=chip=sm_90 --tir-auto-schedule | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: tir-opt %s --tir-auto-schedule=only-marked | FileCheck %s --check-prefix=UNMARKED
// RUN: not tir-opt %s --tir-auto-schedule="seed=1 tuning-db=%t" 2>&1 | FileCheck %s --check-prefix=BOTH

// CHECK-LABEL: func.func private @main_Y({{.*}}tir.kernel
// CPU: tir.for parallel
// CPU: tir.for vectorized %{{.*}} in 32
// GPU: tir.for bound "blockIdx.x"
// GPU: tir.for bound "threadIdx.x"
// CHECK-LABEL: func.func @main(
// CHECK-NEXT: call @main_Y(
// UNMARKED-NOT: tir.kernel
// BOTH: error: seed and tuning-db exclude each other
func.func @main(%Y: memref<1000000xf32>, %x: f32) {
  tir.for %i in 1000000 {
    tir.block "Y" (spatial %v in 1000000 = %i) {
      tir.store %x, %Y[%v] : memref<1000000xf32>
    }
  }
  return
}
