"""The programs that the reference pages of the primitives schedule."""

from tir_mlir.script import tir as T


@T.prim_func
def double(A: T.Buffer((4, 6)), B: T.Buffer((4, 6))):
    for i, j in T.grid(4, 6):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * 2


@T.prim_func
def noted(A: T.Buffer((4, 6)), B: T.Buffer((4, 6))):
    for i in T.serial(4, annotations={"note": "rows"}):
        for j in range(6):
            with T.block("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[vi, vj] * 2


@T.prim_func
def chain(A: T.Buffer((4, 6)), C: T.Buffer((4, 6))):
    B = T.alloc_buffer((4, 6))
    for i, j in T.grid(4, 6):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * 2
    for i, j in T.grid(4, 6):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = B[vi, vj] + 1


@T.prim_func
def row_sum(A: T.Buffer((4, 6)), S: T.Buffer(4)):
    for i, k in T.grid(4, 6):
        with T.block("S"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = 0
            S[vi] += A[vi, vk]


@T.prim_func
def sum_relu(A: T.Buffer((4, 6)), C: T.Buffer(4)):
    S = T.alloc_buffer(4)
    for i, k in T.grid(4, 6):
        with T.block("S"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = 0
            S[vi] += A[vi, vk]
    for i in range(4):
        with T.block("C"):
            vi = T.axis.spatial(4, i)
            C[vi] = T.max(S[vi], 0)


@T.prim_func
def window(A: T.Buffer(6), S: T.Buffer(4)):
    for i, k in T.grid(4, 3):
        with T.block("S"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = 0
            S[vi] += A[vi + vk]


@T.prim_func
def border(A: T.Buffer(6), B: T.Buffer(8)):
    for i in range(8):
        with T.block("B"):
            vi = T.axis.spatial(8, i)
            B[vi] = T.if_then_else(1 <= vi < 7, A[vi - 1], 0)


@T.prim_func
def matmul(A: T.Buffer((4, 3)), B: T.Buffer((3, 6)), C: T.Buffer((4, 6))):
    for i, j, k in T.grid(4, 6, 3):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0
            C[vi, vj] += A[vi, vk] * B[vk, vj]
