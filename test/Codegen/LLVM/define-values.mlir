// RUN: tir-opt %s --tir-define-values | FileCheck %s

// CHECK-LABEL: @flag(
// CHECK: %[[BYTE:.*]] = llvm.load %{{.*}} -> i8
// CHECK: %[[FLAG:.*]] = llvm.icmp "ne" %[[BYTE]]
// CHECK: llvm.zext %[[FLAG]] : i1 to i8
llvm.func @flag(%from: !llvm.ptr, %to: !llvm.ptr) {
  %flag = llvm.load %from : !llvm.ptr -> i1
  llvm.store %flag, %to : i1, !llvm.ptr
  llvm.return
}

// CHECK-LABEL: @unknown(
// CHECK: %[[DIVISOR:.*]] = llvm.select
// CHECK: llvm.sdiv %{{.*}}, %[[DIVISOR]]
// CHECK: %[[AMOUNT:.*]] = llvm.intr.umin
// CHECK: llvm.ashr %{{.*}}, %[[AMOUNT]]
llvm.func @unknown(%a: i32, %b: i32) -> i32 {
  %quotient = llvm.sdiv %a, %b : i32
  %shifted = llvm.ashr %quotient, %b : i32
  llvm.return %shifted : i32
}

// CHECK-LABEL: @constant(
// CHECK-NOT: llvm.select
llvm.func @constant(%a: i32) -> i32 {
  %three = llvm.mlir.constant(3 : i32) : i32
  %quotient = llvm.sdiv %a, %three : i32
  %shifted = llvm.shl %quotient, %three : i32
  llvm.return %shifted : i32
}
