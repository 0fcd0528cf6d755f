// RUN: tir-opt %s --tir-strip-paths=for-debug-info --tir-add-debug-info --mlir-print-debuginfo \
// RUN:   | mlir-translate --mlir-to-llvmir | FileCheck %s

// CHECK: fadd {{.*}} !dbg ![[FIRST:.*]]
// CHECK: fmul {{.*}} !dbg ![[FIRST]]
// CHECK: ret {{.*}} !dbg ![[OTHER:.*]]
// CHECK-DAG: !DIFile(filename: "model.mlir", directory: "/work")
// CHECK-DAG: !DISubprogram(name: "square", {{.*}} line: 2,
// CHECK-DAG: ![[FIRST]] = !DILocation(line: 3,
// CHECK-DAG: ![[OTHER]] = !DILocation(line: 9,
// CHECK-DAG: !DIFile(filename: "other.py", directory: "/home")
llvm.func @square.body(%x: f32) -> f32 {
  %y = llvm.fadd %x, %x : f32 loc(fused["/work/model.mlir":3:1, "/work/model.mlir":4:1])
  %z = llvm.fmul %y, %y : f32 loc(unknown)
  llvm.return %z : f32 loc("/home/other.py":9:1)
} loc("/work/model.mlir":2:1)
