// RUN: tir-opt %s --allow-unregistered-dialect --split-input-file --verify-diagnostics \
// RUN:   --tir-check-entries=names=main | FileCheck %s

// CHECK-NOT: acme
// CHECK: func @main
func.func @unused() {
  "acme.op"() : () -> ()
  return
}
func.func @main() {
  return
}

// -----

func.func private @needed() {
  // expected-error @below {{cannot compile 'acme.op': lower it to linalg, tensor, scf or arith first}}
  "acme.op"() : () -> ()
  return
}
func.func @main() {
  call @needed() : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error @below {{cannot compile 'tm_tensor.scan': remove it with torch-mlir-opt}}
  "tm_tensor.scan"() : () -> ()
  return
}

// -----

#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @main() {
  // expected-error-re @below {{cannot compile the type 'tensor<4xf32, {{.*}}>': convert it to a dense tensor}}
  %empty = tensor.empty() : tensor<4xf32, #sparse>
  return
}

// -----

// expected-error @below {{after the script, @main is no public func.func}}
llvm.func @main() {
  llvm.return
}

// -----

// expected-error @below {{cannot pass 'memref<4xf32, 1>' to or from @main}}
func.func @main(%a: memref<4xf32, 1>) {
  return
}
