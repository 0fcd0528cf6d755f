# RUN: %pytest %s
"""Programs that LLVM 22 miscompiles, or takes long over, without the help of lib/Target."""

import subprocess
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


@pytest.mark.parametrize("allocate", ["memref.alloca()", "memref.alloc()", 'tir.alloc_buffer "{}"'])
@pytest.mark.parametrize(
    "choice",
    [
        "arith.select %c, %A, %B : !M",
        "scf.if %c -> !M { scf.yield %A : !M } else { scf.yield %B : !M }",
        "func.call @same(%A) : (!M) -> !M",
    ],
)
def test_a_second_name_for_a_buffer_among_very_many_nests(allocate, choice):
    count = """tir.for %i in 64 {
      %x = tir.load %Y[%i] : !M
      %y = arith.addi %x, %one : i32
      tir.store %y, %Y[%i] : !M
    }
    """
    text = f"""!M = memref<64xi32>
    func.func private @same(%x: !M) -> !M {{ return %x : !M }}
    func.func @main(%c: i1, %Y: !M) {{
      %one = arith.constant 1 : i32
      %A = {allocate.format("A")} : !M
      %B = {allocate.format("B")} : !M
      %V = {choice}
      tir.for %i in 64 {{ tir.store %one, %A[%i] : !M }}
      tir.for %i in 63 {{
        %x = tir.load %V[%i] : !M
        %y = arith.addi %x, %one : i32
        tir.store %y, %A[%i + 1] : !M
      }}
      tir.for %i in 64 {{
        %x = tir.load %A[%i] : !M
        tir.store %x, %Y[%i] : !M
      }}
      {count * 70}
      return
    }}"""
    y = np.zeros(64, "int32")
    tvm.build(tvm.IRModule.from_mlir(text))(True, y)
    np.testing.assert_array_equal(y, np.arange(64) + 71)


def test_both_names_of_the_cpu(tmp_path):
    (path := tmp_path / "f.mlir").write_text(products.mlir())
    for name in ("cpu", "llvm"):
        assert repr(tvm.target.Target(f"{name} -mcpu=haswell")) == "llvm -mcpu=haswell"
        assert "matches" in subprocess.getoutput(f"tir-run {path} --check --target {name}")
