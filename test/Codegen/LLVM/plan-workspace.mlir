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

// One that only crosses a call or an iteration is a temporary too.
// CHECK-LABEL: func.func private @make
// CHECK:         llvm.call @tir.temporary.alloc
// CHECK-LABEL: func.func @carried
// CHECK-NOT:     memref.dealloc
// CHECK-COUNT-2: llvm.call @tir.temporary.free
func.func private @make() -> memref<4xf32> {
  %made = memref.alloc() : memref<4xf32>
  return %made : memref<4xf32>
}
func.func @carried(%n: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %first = call @make() : () -> memref<4xf32>
  %last = scf.for %i = %zero to %n step %one iter_args(%old = %first) -> memref<4xf32> {
    %new = func.call @make() : () -> memref<4xf32>
    memref.copy %old, %new : memref<4xf32> to memref<4xf32>
    memref.dealloc %old : memref<4xf32>
    scf.yield %new : memref<4xf32>
  }
  memref.dealloc %last : memref<4xf32>
  return
}

// Not so one that outside code or memory may keep, or that another thread frees.
// CHECK-LABEL: func.func @escapes
// CHECK-NOT:     llvm.call
// CHECK:         return
func.func private @keep(memref<4xf32>)
func.func @escapes(%is_dropped: i1, %addresses: memref<index>) {
  %passed = memref.alloc() : memref<4xf32>
  call @keep(%passed) : (memref<4xf32>) -> ()
  %stored = memref.alloc() : memref<4xf32>
  %address = memref.extract_aligned_pointer_as_index %stored : memref<4xf32> -> index
  memref.store %address, %addresses[] : memref<index>
  scf.if %is_dropped {
    memref.dealloc %passed : memref<4xf32>
    memref.dealloc %stored : memref<4xf32>
  }
  %shared = memref.alloc() : memref<4xf32>
  omp.parallel {
    omp.single {
      memref.dealloc %shared : memref<4xf32>
      omp.terminator
    }
    omp.terminator
  }
  return
}
