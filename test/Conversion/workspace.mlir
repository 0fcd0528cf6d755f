// RUN: tir-opt %s --tir-add-entry-points --tir-plan-workspace | FileCheck %s
// RUN: tir-opt %s --tir-add-entry-points=check-overlaps=false | FileCheck %s --check-prefix=APART

// The third buffer takes the place of the first. One of dynamic size stays.
// CHECK: tir.workspace_bytes = 256
// CHECK-LABEL: func.func @main(
// CHECK-SAME: %[[ROOM:[^:]*]]: memref<?xi8>)
// CHECK: %[[FIRST:.*]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[ROOM]][%[[FIRST]]]
// CHECK: %[[SECOND:.*]] = arith.constant 128 : index
// CHECK-NEXT: memref.view %[[ROOM]][%[[SECOND]]]
// CHECK: %[[THIRD:.*]] = arith.constant 0 : index
// CHECK-NEXT: memref.view %[[ROOM]][%[[THIRD]]]
// CHECK: %[[REST:.*]] = memref.alloc(
// CHECK-NEXT: memref.dealloc %[[REST]]
// CHECK: tir.check {{.*}} overlap

// APART-COUNT-2: func.func
// APART-NOT: tir.check
!row = memref<20xf32>
func.func @main(%x: !row, %y: !row, %n: index) {
  %a = memref.alloc() : !row
  memref.copy %x, %a : !row to !row
  %b = memref.alloc() : !row
  memref.copy %a, %b : !row to !row
  memref.dealloc %a : !row
  %c = memref.alloc() : !row
  memref.copy %b, %c : !row to !row
  memref.dealloc %b : !row
  memref.copy %c, %y : !row to !row
  memref.dealloc %c : !row
  %d = memref.alloc(%n) : memref<?xf32>
  memref.dealloc %d : memref<?xf32>
  return
}
