// What lowered code calls to allocate and to fail. --tir-lower-checks copies
// these routines into the module, which then needs nothing but the C library.
// Only after --tir-plan-workspace does it need Library/Workspace.h too, and
// after --tir-lower-gpu-memory, Cuda/Residency.h.
//
// A call's context is
//
//   struct { i32 failed; i32 lock; Node *live; char message[1024];
//            Workspace *workspace; }
//
// and each live allocation ends in a Node { Node *next; void *start; }. So the
// start is what malloc returned, and a caller may free a result with free.

llvm.func @malloc(i64) -> !llvm.ptr
llvm.func @free(!llvm.ptr)
llvm.func @exit(i32)
llvm.func @snprintf(!llvm.ptr, i64, !llvm.ptr, ...) -> i32
llvm.func @dprintf(i32, !llvm.ptr, ...) -> i32

llvm.mlir.global private constant @tir.line("%s\0A\00")

llvm.func internal @tir.begin(%context: !llvm.ptr) {
  %zero = llvm.mlir.zero : !llvm.array<2 x i64>
  llvm.store %zero, %context : !llvm.array<2 x i64>, !llvm.ptr
  llvm.return
}

// 1 if the call has failed, in any thread, and else 0.
llvm.func internal @tir.status(%context: !llvm.ptr) -> i32 {
  %failed = llvm.load %context atomic monotonic {alignment = 4} : !llvm.ptr -> i32
  llvm.return %failed : i32
}

// Marks the call as failed. Returns where to write the message, and the room
// there: none for any thread but the first.
llvm.func internal @tir.fail(%context: !llvm.ptr) -> !llvm.struct<(ptr, i64)> {
  %one = llvm.mlir.constant(1 : i32) : i32
  %before = llvm.atomicrmw xchg %context, %one monotonic : !llvm.ptr, i32
  %isLate = llvm.icmp "eq" %before, %one : i32
  %none = llvm.mlir.constant(0 : i64) : i64
  %all = llvm.mlir.constant(1024 : i64) : i64
  %room = llvm.select %isLate, %none, %all : i1, i64
  %message = llvm.getelementptr %context[16] : (!llvm.ptr) -> !llvm.ptr, i8
  %empty = llvm.mlir.poison : !llvm.struct<(ptr, i64)>
  %half = llvm.insertvalue %message, %empty[0] : !llvm.struct<(ptr, i64)>
  %both = llvm.insertvalue %room, %half[1] : !llvm.struct<(ptr, i64)>
  llvm.return %both : !llvm.struct<(ptr, i64)>
}

// Takes the lock, and returns the address of the list that it guards.
llvm.func internal @tir.lock(%context: !llvm.ptr) -> !llvm.ptr {
  %one = llvm.mlir.constant(1 : i32) : i32
  %lock = llvm.getelementptr %context[4] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.br ^try
^try:
  %before = llvm.atomicrmw xchg %lock, %one acquire : !llvm.ptr, i32
  %isHeld = llvm.icmp "eq" %before, %one : i32
  llvm.cond_br %isHeld, ^try, ^taken
^taken:
  %list = llvm.getelementptr %context[8] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.return %list : !llvm.ptr
}

llvm.func internal @tir.unlock(%context: !llvm.ptr) {
  %zero = llvm.mlir.constant(0 : i32) : i32
  %lock = llvm.getelementptr %context[4] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.store %zero, %lock atomic release {alignment = 4} : i32, !llvm.ptr
  llvm.return
}

llvm.func internal @tir.alloc(%context: !llvm.ptr, %size: i64) -> !llvm.ptr
    attributes {no_inline} {
  %seven = llvm.mlir.constant(7 : i64) : i64
  %words = llvm.mlir.constant(-8 : i64) : i64
  %nodeSize = llvm.mlir.constant(16 : i64) : i64
  %padded = llvm.add %size, %seven : i64
  %offset = llvm.and %padded, %words : i64
  %total = llvm.add %offset, %nodeSize : i64
  %start = llvm.call @malloc(%total) : (i64) -> !llvm.ptr
  %null = llvm.mlir.zero : !llvm.ptr
  %isNull = llvm.icmp "eq" %start, %null : !llvm.ptr
  llvm.cond_br %isNull, ^done, ^link
^link:
  %node = llvm.getelementptr %start[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %field = llvm.getelementptr %node[8] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.store %start, %field : !llvm.ptr, !llvm.ptr
  %list = llvm.call @tir.lock(%context) : (!llvm.ptr) -> !llvm.ptr
  %next = llvm.load %list : !llvm.ptr -> !llvm.ptr
  llvm.store %next, %node : !llvm.ptr, !llvm.ptr
  llvm.store %node, %list : !llvm.ptr, !llvm.ptr
  llvm.call @tir.unlock(%context) : (!llvm.ptr) -> ()
  llvm.br ^done
^done:
  llvm.return %start : !llvm.ptr
}

// What is not on the list came from the caller, or from an earlier call.
llvm.func internal @tir.free(%context: !llvm.ptr, %start: !llvm.ptr)
    attributes {no_inline} {
  %null = llvm.mlir.zero : !llvm.ptr
  %list = llvm.call @tir.lock(%context) : (!llvm.ptr) -> !llvm.ptr
  llvm.br ^follow(%list : !llvm.ptr)
^follow(%link: !llvm.ptr):
  %node = llvm.load %link : !llvm.ptr -> !llvm.ptr
  %isEnd = llvm.icmp "eq" %node, %null : !llvm.ptr
  llvm.cond_br %isEnd, ^done, ^compare
^compare:
  %field = llvm.getelementptr %node[8] : (!llvm.ptr) -> !llvm.ptr, i8
  %owner = llvm.load %field : !llvm.ptr -> !llvm.ptr
  %isIt = llvm.icmp "eq" %owner, %start : !llvm.ptr
  llvm.cond_br %isIt, ^unlink, ^follow(%node : !llvm.ptr)
^unlink:
  %next = llvm.load %node : !llvm.ptr -> !llvm.ptr
  llvm.store %next, %link : !llvm.ptr, !llvm.ptr
  llvm.br ^done
^done:
  llvm.call @tir.unlock(%context) : (!llvm.ptr) -> ()
  llvm.call @free(%start) : (!llvm.ptr) -> ()
  llvm.return
}

llvm.mlir.global external @tirWorkspacePool() : i8
llvm.func @tirWorkspaceAcquire(!llvm.ptr) -> !llvm.ptr
llvm.func @tirWorkspaceRelease(!llvm.ptr, !llvm.ptr, i32)
llvm.func @tirWorkspaceAllocate(!llvm.ptr, i64) -> !llvm.ptr
llvm.func @tirWorkspaceFree(!llvm.ptr, !llvm.ptr) -> i32

llvm.func internal @tir.workspace.acquire(%context: !llvm.ptr) {
  %pool = llvm.mlir.addressof @tirWorkspacePool : !llvm.ptr
  %workspace = llvm.call @tirWorkspaceAcquire(%pool) : (!llvm.ptr) -> !llvm.ptr
  %field = llvm.getelementptr %context[1040] : (!llvm.ptr) -> !llvm.ptr, i8
  llvm.store %workspace, %field : !llvm.ptr, !llvm.ptr
  llvm.return
}

llvm.func internal @tir.workspace(%context: !llvm.ptr) -> !llvm.ptr {
  %field = llvm.getelementptr %context[1040] : (!llvm.ptr) -> !llvm.ptr, i8
  %workspace = llvm.load %field : !llvm.ptr -> !llvm.ptr
  llvm.return %workspace : !llvm.ptr
}

llvm.func internal @tir.workspace.release(%context: !llvm.ptr) {
  %pool = llvm.mlir.addressof @tirWorkspacePool : !llvm.ptr
  %workspace = llvm.call @tir.workspace(%context) : (!llvm.ptr) -> !llvm.ptr
  %status = llvm.call @tir.status(%context) : (!llvm.ptr) -> i32
  llvm.call @tirWorkspaceRelease(%pool, %workspace, %status) : (!llvm.ptr, !llvm.ptr, i32) -> ()
  llvm.return
}

// After a failure it gives nothing. The other iterations of a parallel loop go
// on, and each could leave its temporaries behind.
llvm.func internal @tir.workspace.alloc(%context: !llvm.ptr, %size: i64) -> !llvm.ptr
    attributes {no_inline} {
  %status = llvm.call @tir.status(%context) : (!llvm.ptr) -> i32
  %hasFailed = llvm.trunc %status : i32 to i1
  llvm.cond_br %hasFailed, ^refuse, ^allocate
^refuse:
  %null = llvm.mlir.zero : !llvm.ptr
  llvm.return %null : !llvm.ptr
^allocate:
  %workspace = llvm.call @tir.workspace(%context) : (!llvm.ptr) -> !llvm.ptr
  %start = llvm.call @tirWorkspaceAllocate(%workspace, %size) : (!llvm.ptr, i64) -> !llvm.ptr
  llvm.return %start : !llvm.ptr
}

llvm.func internal @tir.workspace.free(%context: !llvm.ptr, %start: !llvm.ptr)
    attributes {no_inline} {
  %workspace = llvm.call @tir.workspace(%context) : (!llvm.ptr) -> !llvm.ptr
  %found = llvm.call @tirWorkspaceFree(%workspace, %start) : (!llvm.ptr, !llvm.ptr) -> i32
  %wasThere = llvm.trunc %found : i32 to i1
  llvm.cond_br %wasThere, ^done, ^heap
^heap:
  llvm.call @tir.free(%context, %start) : (!llvm.ptr, !llvm.ptr) -> ()
  llvm.br ^done
^done:
  llvm.return
}

llvm.func @tirGpuAbandon()

// Ends a failed call: frees what is live, and copies the message out.
llvm.func internal @tir.unwind(%context: !llvm.ptr, %out: !llvm.ptr) {
  %message = llvm.getelementptr %context[16] : (!llvm.ptr) -> !llvm.ptr, i8
  %bytes = llvm.mlir.constant(1024 : i64) : i64
  "llvm.intr.memcpy"(%out, %message, %bytes) <{isVolatile = false}>
      : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %null = llvm.mlir.zero : !llvm.ptr
  %list = llvm.getelementptr %context[8] : (!llvm.ptr) -> !llvm.ptr, i8
  %first = llvm.load %list : !llvm.ptr -> !llvm.ptr
  llvm.br ^follow(%first : !llvm.ptr)
^follow(%node: !llvm.ptr):
  %isEnd = llvm.icmp "eq" %node, %null : !llvm.ptr
  llvm.cond_br %isEnd, ^done, ^release
^release:
  %next = llvm.load %node : !llvm.ptr -> !llvm.ptr
  %field = llvm.getelementptr %node[8] : (!llvm.ptr) -> !llvm.ptr, i8
  %start = llvm.load %field : !llvm.ptr -> !llvm.ptr
  llvm.call @free(%start) : (!llvm.ptr) -> ()
  llvm.br ^follow(%next : !llvm.ptr)
^done:
  llvm.return
}

// Ends a failed call that has no way to report it.
llvm.func internal @tir.exit(%context: !llvm.ptr) {
  %message = llvm.getelementptr %context[16] : (!llvm.ptr) -> !llvm.ptr, i8
  %line = llvm.mlir.addressof @tir.line : !llvm.ptr
  %stderr = llvm.mlir.constant(2 : i32) : i32
  %written = llvm.call @dprintf(%stderr, %line, %message)
      vararg(!llvm.func<i32 (i32, ptr, ...)>) : (i32, !llvm.ptr, !llvm.ptr) -> i32
  %one = llvm.mlir.constant(1 : i32) : i32
  llvm.call @exit(%one) : (i32) -> ()
  llvm.unreachable
}
