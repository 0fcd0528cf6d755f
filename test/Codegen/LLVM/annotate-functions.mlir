// RUN: tir-opt %s --tir-set-target="cpu=haswell triple=x86_64-unknown-linux-gnu" \
// RUN:   --tir-annotate-functions | FileCheck %s

// CHECK: llvm.func @kernel(%{{[^:]*}}: !llvm.ptr, %{{[^:]*}}: !llvm.ptr {llvm.noalias})
// CHECK-SAME: no_inline
// CHECK-SAME: target_cpu = "haswell"
// CHECK-SAME: "+avx2"
llvm.func @kernel(%a: !llvm.ptr, %b: !llvm.ptr)
    attributes {tir.kernel = "0", tir.noalias = array<i64: 1>} {
  llvm.return
}

// CHECK: llvm.func @elsewhere(){{$}}
llvm.func @elsewhere()
