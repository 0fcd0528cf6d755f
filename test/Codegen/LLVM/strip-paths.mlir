// RUN: tir-opt %s --tir-strip-paths --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=folder

// CHECK: return loc(fused["a.py":3:4, "name"("b.py":5:6)])
func.func @main() {
  return loc(fused["/some/folder/a.py":3:4, "name"("other/folder/b.py":5:6)])
}
