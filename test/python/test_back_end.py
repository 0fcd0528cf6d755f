# RUN: %pytest %s
"""Programs that LLVM 22 miscompiles, or takes long over, without the help of lib/Target."""

from pathlib import Path

import numpy as np
import pytest

import tir_mlir as tvm
from tir_mlir.script import tir as T


@T.prim_func
def products(
    A: T.Buffer((8, 4), "int32"),
    B: T.Buffer((8, 6), "int32"),
    C: T.Buffer((6, 4), "int32"),
    D: T.Buffer((4, 4), "int32"),
):
    X = T.alloc_buffer((4, 8), "int32")
    Y = T.alloc_buffer((4, 6), "int32")
    for i, j in T.grid(8, 4):
        X[j, i] = A[i, j]
    for i, j, k in T.grid(4, 6, 8):
        with T.block("Y"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                Y[vi, vj] = 0
            Y[vi, vj] = Y[vi, vj] + X[vi, vk] * B[vk, vj]
    for i, j, k in T.grid(4, 4, 6):
        D[i, j] = D[i, j] + Y[i, k] * C[k, j]


@pytest.mark.skipif(" avx2" not in Path("/proc/cpuinfo").read_text(), reason="there is no AVX2")
def test_shuffles_whose_length_is_no_power_of_two():
    random = np.random.default_rng(0)
    a, b, c, d = (random.integers(-9, 10, s, np.int32) for s in [(8, 4), (8, 6), (6, 4), (4, 4)])
    expected = d + a.T @ b @ c
    tvm.build(products, target="llvm -mcpu=haswell")(a, b, c, d)
    np.testing.assert_array_equal(d, expected)


@pytest.mark.parametrize("size", [8, 20_000])
def test_a_function_of_very_many_nests(size):
    """It is cut up for LLVM. Temporaries are on the stack or the heap, and X changes in place."""
    lines = [f'def main(X: T.Buffer({size}, "int32"), Y: T.Buffer({size}, "int32")):']
    x = np.arange(size, dtype="int32")
    wanted, y = x.copy(), np.zeros_like(x)
    for i in range(35):
        kind = "range" if i % 9 else "T.parallel"
        lines += [
            f'B{i} = T.alloc_buffer({size}, "int32")',
            f"for j in {kind}({size}): B{i}[j] = X[{size - 1} - j] + {i}",
            f"for j in range(1, {size}): X[j] = X[j - 1] + B{i}[j]",
        ]
        wanted = np.cumsum([wanted[0], *(wanted[::-1] + i)[1:]], dtype="int32")
    lines.append(f"for j in range({size}): Y[j] = X[j]")
    built = tvm.build(tvm.script.from_source("@T.prim_func\n" + "\n    ".join(lines)))
    built(x, y)
    np.testing.assert_array_equal(y, wanted)
    assert built.get_source("ll").count("\ndefine ") > 64
