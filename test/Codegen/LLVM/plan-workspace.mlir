// RUN: tir-opt %s --tir-plan-workspace | FileCheck %s
// RUN: tir-opt %s --tir-to-llvm-pipeline=workspace | FileCheck %s --check-prefix=LLVM

// CHECK-LABEL: func.func @temporary
// CHECK:         scf.if
// CHECK:           llvm.call @tir.temporary.alloc
// CHECK-NOT:       memref.{{(de)?}}alloc
// CHECK:           llvm.call @tir.temporary.free

// The workspace is held for the whole call.
// LLVM-LABEL: llvm.func @_tir_call_temporary(
// LLVM:         llvm.call @tir.workspace.acquire(%[[CONTEXT:.*]]) :
// LLVM-NEXT:    llvm.call @_tir_call_temporary.body
// LLVM-NEXT:    llvm.call @tir.workspace.release(%[[CONTEXT]])
func.func @temporary(%x: memref<?xf32>, %n: index, %is_wanted: i1) {
  scf.if %is_wanted {
    %copy = memref.alloc(%n) : memref<?xf32>
    memref.copy %x, %copy : memref<?xf32> to memref<?xf32>
    memref.dealloc %copy : memref<?xf32>
  }
  return
}

// A buffer that may outlive the call stays on the heap, and so does one that
// needs more alignment than a workspace has.
// CHECK-LABEL: func.func @heap
// CHECK-NOT:     llvm.call
// CHECK:         return

// LLVM-LABEL: llvm.func @_tir_call_heap(
// LLVM-NOT:     workspace
// LLVM:         llvm.return
func.func @heap(%is_dropped: i1) -> memref<4xf32> {
  %aligned = memref.alloc() {alignment = 4096} : memref<4xf32>
  memref.dealloc %aligned : memref<4xf32>
  %result = memref.alloc() : memref<4xf32>
  scf.if %is_dropped {
    memref.dealloc %result : memref<4xf32>
  }
  return %result : memref<4xf32>
}
