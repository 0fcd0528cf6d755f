// DEFINE: %{opt} = tir-opt %s --allow-unregistered-dialect
// RUN: %{opt} --linalg-to-tir | FileCheck %s --check-prefixes=CHECK,TIR
// RUN: %{opt} --tir-prepare-pipeline --tir-prepare-pipeline | FileCheck %s --check-prefixes=CHECK,TIR
// RUN: %{opt} --tir-to-llvm-pipeline | FileCheck %s --check-prefix=LLVM
// RUN: %{opt} --tir-set-aside='functions=chosen pipeline=builtin.module(linalg-to-tir)' \
// RUN:   | FileCheck %s --check-prefix=CHOSEN
// RUN: %{opt} --linalg-to-tir --tir-auto-schedule | FileCheck %s --check-prefix=RULES
// RUN: not %{opt} --tir-prepare-pipeline=functions=absent 2>&1 | FileCheck %s --check-prefix=ABSENT

// ABSENT: error: no function with a body is named "absent"

!t = tensor<?xf32>

// CHECK: "acme.global"
"acme.global"() {sym_name = "weights"} : () -> ()

// A foreign op keeps its types and its regions. No buffer that it reads is
// written again, or freed before it.
// CHECK-LABEL: func @middle(%{{.*}}: memref<?xf32>
// TIR: %[[SQUARES:.*]] = memref.alloc
// TIR: tir.block "square"
// TIR: %[[IN:.*]] = bufferization.to_tensor %[[SQUARES]] restrict
// TIR-NEXT: %[[FIRST:.*]] = "acme.first"(%[[IN]]) {of = @weights}
// TIR: %[[SECOND:.*]] = "acme.second"(%[[FIRST]])
// TIR-NEXT: linalg.add ins(%{{.*}}, %[[FIRST]] :
// TIR: %[[THIRD:.*]] = call @theirs(%[[SECOND]])
// TIR-NEXT: %[[OUT:.*]] = bufferization.to_buffer %[[THIRD]] read_only
// TIR: tir.block "map"
// TIR-NEXT: tir.load %[[OUT]]
// TIR-NEXT: "acme.scalar"
// TIR: memref.dealloc %[[SQUARES]]
// LLVM-LABEL: llvm.func internal @middle.body(
// LLVM: "acme.first"(%{{.*}}) {of = @weights} : (tensor<?xf32>) -> tensor<?xf32>
// LLVM: linalg.add
// LLVM: func.call @theirs(
// CHOSEN-LABEL: func @middle(%{{.*}}: tensor<?xf32>)
// CHOSEN-NEXT: linalg.square
func.func @middle(%a: !t) -> !t {
  %squares = linalg.square ins(%a : !t) outs(%a : !t) -> !t
  %first = "acme.first"(%squares) {of = @weights} : (!t) -> !t
  %second = "acme.second"(%first) ({
    %sum = linalg.add ins(%squares, %first : !t, !t) outs(%squares : !t) -> !t
    "acme.yield"(%sum) : (!t) -> ()
  }) : (!t) -> !t
  %third = call @theirs(%second) : (!t) -> !t
  %r = linalg.map ins(%third : !t) outs(%squares : !t) (%x: f32, %old: f32) {
    %y = "acme.scalar"(%x) : (f32) -> f32
    linalg.yield %y : f32
  }
  return %r : !t
}

// A function with nothing to schedule stays as it is, but for its calls.
// CHECK-LABEL: func @theirs(%{{.*}}: tensor<?xf32>) -> tensor<?xf32>
// CHECK-NEXT: %[[MADE:.*]] = "acme.op"
// CHECK-NEXT: %[[BUFFER:.*]] = bufferization.to_buffer %[[MADE]] read_only
// CHECK-NEXT: %[[CALL:.*]] = call @chosen(%[[BUFFER]])
// CHECK-NEXT: bufferization.to_tensor %[[CALL]] restrict
// LLVM-LABEL: func.func @theirs(%{{.*}}: tensor<?xf32>)
// LLVM: llvm.call @chosen(
// CHOSEN-LABEL: func @theirs(
func.func @theirs(%a: !t) -> !t {
  %made = "acme.op"(%a) : (!t) -> !t
  %r = call @chosen(%made) : (!t) -> !t
  return %r : !t
}

// Its caller is out of sight, and so it must not write its argument.
// CHECK-LABEL: func private @chosen(%{{.*}}: memref<?xf32> {tir.read_only})
// CHOSEN-LABEL: func private @chosen(%{{.*}}: memref<?xf32> {tir.read_only})
// CHOSEN: call @helper(%{{.*}}) : (memref<?xf32>)
func.func private @chosen(%a: !t) -> !t {
  %sum = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  %r = call @helper(%sum) : (!t) -> !t
  return %r : !t
}

// CHOSEN-LABEL: func private @helper(
// CHOSEN: tir.block "exp"
func.func private @helper(%a: !t) -> !t {
  %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %r : !t
}

// A result that may keep a tensor gets a copy, which nothing updates.
// CHECK-LABEL: func @future(
// CHECK: tir.block "exp"
// CHECK: %[[COPY:.*]] = memref.alloc
// CHECK: tir.block "copy"
// CHECK: %[[KEPT:.*]] = bufferization.to_tensor %[[COPY]]
// CHECK-NEXT: "acme.start"(%[[KEPT]])
// CHECK-NOT: memref.store %{{.*}}, %[[COPY]]
// CHECK: "acme.await"
func.func @future(%a: !t, %x: f32, %i: index) -> !t {
  %exp = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %future = "acme.start"(%exp) : (!t) -> !acme.future
  %changed = tensor.insert %x into %exp[%i] : !t
  "acme.await"(%future) : (!acme.future) -> ()
  return %changed : !t
}

// No copy would last long enough here.
// CHECK-LABEL: func @returns_future(%{{.*}}: tensor<?xf32>)
func.func @returns_future(%a: !t) -> !acme.future {
  %exp = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %future = "acme.start"(%exp) {then = @named} : (!t) -> !acme.future
  return %future : !acme.future
}

// That op would not follow a change of this signature.
// CHECK-LABEL: func @named(%{{.*}}: tensor<?xf32>)
func.func @named(%a: !t) -> !t {
  %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  return %r : !t
}

// No buffer can hold this type.
// CHECK-LABEL: func @sparse(
// CHECK-NEXT: linalg.add
#sparse = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @sparse(%a: tensor<4xf32, #sparse>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %r = linalg.add ins(%a, %b : tensor<4xf32, #sparse>, tensor<4xf32>) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  return %r : tensor<4xf32>
}

// CHECK-LABEL: module @inner
// CHECK: tir.block "exp"
// LLVM-LABEL: module @inner
// LLVM: llvm.func @nested(
// RULES-LABEL: module @inner
// RULES: call @nested_exp(
// CHOSEN-LABEL: module @inner
// CHOSEN: linalg.exp
module @inner {
  func.func @nested(%a: !t) -> !t {
    %r = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
    return %r : !t
  }
}
