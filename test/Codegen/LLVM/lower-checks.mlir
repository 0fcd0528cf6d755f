// RUN: tir-opt %s --tir-lower-checks | FileCheck %s --implicit-check-not=tir.check

// CHECK-DAG: "{{.*}}lower-checks.mlir:[[@LINE+4]]:3: error: it is not so\00"
// CHECK-DAG: llvm.func @fails(%{{[^:]*}}: i1)
// CHECK-DAG: llvm.call @tir.exit(
llvm.func @fails(%ok: i1) {
  tir.check %ok, "it is not so"
  llvm.return
}
