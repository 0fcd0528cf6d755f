"""Programs and helpers that several tests share."""

import textwrap

import numpy as np

import tir_mlir as tvm
from tir_mlir.script import tir as T


@T.prim_func
def mm_relu(a: T.handle, b: T.handle, c: T.handle):
    m, k, n = T.int64(), T.int64(), T.int64()
    A = T.match_buffer(a, (m, k))
    B = T.match_buffer(b, (k, n))
    C = T.match_buffer(c, (m, n))
    Y = T.alloc_buffer((m, n))
    for i, j, r in T.grid(m, n, k):
        with T.block("Y"):
            vi, vj, vr = T.axis.remap("SSR", [i, j, r])
            with T.init():
                Y[vi, vj] = 0
            Y[vi, vj] += A[vi, vr] * B[vr, vj]
    for i, j in T.grid(m, n):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = T.max(Y[vi, vj], 0)


@T.prim_func
def add(A: T.Buffer((4, 3), "float32"), B: T.Buffer((4, 3), "float32"), C: T.Buffer((4, 3))):
    for i, j in T.grid(4, 3):
        with T.block("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = A[vi, vj] + B[vi, vj]


def whole(*shape, dtype="float32", seed=0):
    """Small whole numbers, on which arithmetic is exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-9, 10, shape).astype(dtype)


def parse(parameters, body):
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return tvm.script.from_source(f"@T.prim_func\ndef f({parameters}):\n{body}\n")


def round_trips(program):
    """Copies of `program` that went through each kind of text, and are equal to it."""
    module = program if isinstance(program, tvm.IRModule) else tvm.IRModule({"main": program})
    copies = [tvm.script.from_source(module.script()), tvm.IRModule.from_mlir(module.mlir())]
    for copy in copies:
        tvm.ir.assert_structural_equal(module, copy)
    return copies


def expect(program, inputs, *outputs, rtol=0):
    """`program` and its round trips write `outputs` to buffers of zeros, given `inputs`."""
    for version in [program, *round_trips(program)]:
        actual = [np.zeros_like(output) for output in outputs]
        tvm.build(version)(*inputs, *actual)
        for got, wanted in zip(actual, outputs, strict=True):
            np.testing.assert_allclose(got.astype(float), wanted.astype(float), rtol=rtol)
