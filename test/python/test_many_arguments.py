# RUN: %pytest %s
"""Functions of hundreds of buffers: they are right, and their code grows linearly."""

import ctypes
import re
import subprocess

import numpy as np
import pytest
from samples import parse, whole

import tir_mlir as tvm
from tir_mlir import ops


def pairs(count):
    """Each odd buffer is the one before it, plus a number."""
    loops = (f"for i in range(5): A{k + 1}[i] = A{k}[i] + {k}" for k in range(0, count, 2))
    return parse(", ".join(f"A{k}: T.Buffer(5)" for k in range(count)), "\n".join(loops))


def sums(count):
    """Results of dynamic shapes, some of which are an argument or a scalar."""
    kind = "tensor<?x?xf32>"
    lines = [f"%r{k} = arith.addf %a{k}, %a{(k + 1) % count} : {kind}" for k in range(count)]
    results, kinds = [*(f"%r{k}" for k in range(count)), "%a0", "%n"], [kind] * (count + 1) + ["i8"]
    head = ", ".join(f"%a{k}: {kind}" for k in range(count))
    return tvm.IRModule.from_mlir(
        f"func.func @main({head}, %n: i8) -> ({', '.join(kinds)}) {{\n"
        + "\n".join(lines)
        + f"\nreturn {', '.join(results)} : {', '.join(kinds)}\n}}"
    )


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
def test_buffers(target):
    arrays = [whole(5, seed=k) for k in range(70)]
    tvm.build(tvm.auto_schedule(pairs(70), target).mod, target)(*arrays)
    for k in range(0, 70, 2):
        np.testing.assert_array_equal(arrays[k + 1], arrays[k] + k)


def test_results(tmp_path):
    built = tvm.build(sums(40))
    built.export_library(tmp_path / "libsums.so")
    arrays = [whole(3, 7, seed=k) for k in range(40)]
    for function in (built, tvm.runtime.load_module(tmp_path / "libsums.so")):
        *totals, first, number = function(*arrays, -5)
        np.testing.assert_array_equal(totals, np.add(arrays, np.roll(arrays, -1, 0)))
        np.testing.assert_array_equal(first, arrays[0])
        assert number == -5
        with pytest.raises(tvm.error.CheckError):
            function(*arrays[:-1], whole(3, 8), 0)


def test_graphs():
    arrays = [whole(2, 3, seed=k) for k in range(60)]
    function = tvm.graph(lambda xs: (ops.cat(xs, 0), sum(xs[1:], xs[0]), [x * 2 for x in xs]))
    joined, total, doubled = function(arrays)
    np.testing.assert_array_equal(joined, np.concatenate(arrays))
    np.testing.assert_array_equal(total, np.sum(arrays, 0))
    np.testing.assert_array_equal(doubled, np.multiply(arrays, 2))


def test_overlaps_in_a_call_from_c(tmp_path):
    tvm.build(pairs(20)).export_library(tmp_path / "libk.so")
    library = ctypes.CDLL(tmp_path / "libk.so")
    library.k_last_error.restype = ctypes.c_char_p
    get_tensor = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )

    def call(moved, start):
        memory = np.zeros(200, "float32")
        starts = [start if k == moved else 10 * k for k in range(20)]
        capsules = [memory[each : each + 5].__dlpack__() for each in starts]
        status = library.k_f(*(ctypes.c_void_p(get_tensor(x, b"dltensor")) for x in capsules))
        return (
            status
            and re.search(
                r"arguments (\d+) and (\d+) overlap", library.k_last_error().decode()
            ).groups()
        )

    assert call(0, 20) == 0
    assert call(19, 5) == 0
    assert call(19, 4) == ("20", "1")
    assert call(1, 194) == ("2", "20")
    assert call(18, 26) == ("4", "19")


def test_the_code_grows_linearly():
    def count_lines(count):
        text = tvm.IRModule({"f": pairs(count)}).mlir()
        return subprocess.check_output(
            ["tir-opt", "--tir-to-llvm-pipeline"], input=text, text=True
        ).count("\n")

    assert count_lines(120) < 4.5 * count_lines(30)


def test_no_wide_call_reaches_the_back_end():
    definitions = re.findall(r"(?m)^define .*", tvm.build(sums(60)).get_source())
    assert max(line.count(",") for line in definitions) < 256
