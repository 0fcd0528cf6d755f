# RUN: %pytest %s
"""export_library and load_module."""

import ctypes
import gc
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import add, mm_relu, whole

import tir_mlir as tvm
from tir_mlir import te
from tir_mlir.error import CheckError
from tir_mlir.runtime import load_module
from tir_mlir.script import tir as T

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
A, B = whole(4, 3), whole(4, 3, seed=1)


def reload(module, path):
    tvm.build(module).export_library(path)
    return load_module(path)


def test_a_lone_function_keeps_its_names(tmp_path):
    tvm.build(add).export_library(path := tmp_path / "libk.so", header=tmp_path / "k.h")
    assert "int k_add(" in (tmp_path / "k.h").read_text()
    assert ctypes.CDLL(path).k_add
    loaded = load_module(str(path))
    for function in (loaded, loaded["k_add"], loaded["add"], loaded["main"]):
        function(A, tvm.nd.array(B), out := np.empty_like(A))
        np.testing.assert_array_equal(out, A + B)
    assert loaded.time_evaluator("add", number=2)(A, B, out).min > 0
    with pytest.raises(ValueError, match="loaded from a library has no source"):
        loaded.export_library(tmp_path / "again.so")

    tvm.build(add, name="plus").export_library(path := tmp_path / "other.so", prefix="my")
    assert ctypes.CDLL(path).my_plus
    assert load_module(path)["plus"]


def test_arguments_are_checked_as_for_a_built_function(tmp_path):
    function = reload(tvm.IRModule({"add": add, "mm_relu": mm_relu}), tmp_path / "k.so")["add"]
    gc.collect()
    frozen = np.empty_like(A)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="is written, and got a read-only array"):
        function(A, B, frozen)
    with pytest.raises(TypeError, match="takes 3 argument"):
        function(A, B)


def test_results_and_checks_of_a_library_from_tir_compile(tmp_path):
    tool = Path(os.environ.get("TIR_BIN_DIR", EXAMPLES.parents[1] / "build/bin")) / "tir-compile"
    subprocess.run([tool, EXAMPLES / "broadcast_add.mlir", "-o", tmp_path / "k.so"], check=True)
    loaded = load_module(tmp_path / "k.so")
    a, b = np.float32([[1], [2]]), np.float32([[10, 20, 30]])
    np.testing.assert_array_equal(loaded(a, b), a + b)
    with pytest.raises(CheckError, match=r"broadcast: \[1, 3\] and \[1, 2\]"):
        loaded(b, a.T)


def test_in_a_process_that_has_compiled_nothing(tmp_path):
    text = "func.func @f(%x: i32) -> i32 { %y = arith.muli %x, %x : i32  return %y : i32 }"
    tvm.build(tvm.IRModule.from_mlir(text)).export_library(tmp_path / "k.so")
    code = "import tir_mlir; print(tir_mlir.runtime.load_module('k.so')(7))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path) == b"49\n"


def test_scalars(tmp_path):
    text = """func.func @f(%a: f32, %b: i8, %c: f64, %d: f16, %e: i1) -> (f64, i8, f32, i1, f16) {
      return %c, %b, %a, %e, %d : f64, i8, f32, i1, f16
    }"""
    loaded = reload(tvm.IRModule.from_mlir(text), tmp_path / "k.so")
    assert list(loaded(0.5, -3, 1e300, 1.5, True)) == [1e300, -3, 0.5, True, 1.5]


def test_a_file_that_has_changed_is_loaded_anew(tmp_path):
    text = "func.func @f() -> i32 { %x = arith.constant N : i32  return %x : i32 }"
    modules = [tvm.IRModule.from_mlir(text.replace("N", str(number))) for number in range(4)]
    first = reload(modules[0], path := tmp_path / "k.so")
    assert [reload(module, path)() for module in modules] == [0, 1, 2, 3]
    path.write_bytes(b"")
    assert first() == 0


def test_files_that_cannot_be_used(tmp_path):
    built = tvm.build(add)
    with pytest.raises(FileNotFoundError, match=r"missing\.so"):
        load_module(tmp_path / "missing.so")
    with pytest.raises(FileNotFoundError, match="cannot write"):
        built.export_library(tmp_path / "no" / "k.so")
    with pytest.raises(tvm.TVMError, match="is not a C identifier"):
        built.export_library(tmp_path / "k.so", prefix="a b")
    with pytest.raises(ValueError, match="null byte"):
        built.export_library(tmp_path / "k\0.so")
    built.export_library(tmp_path / "k.o")
    built.export_library(tmp_path / "k.so")
    good = (tmp_path / "k.so").read_bytes()
    for contents, message in [
        (b"text", "not a shared library"),
        (good[: len(good) // 2], "not a whole one"),
        ((tmp_path / "k.o").read_bytes(), "not a shared library"),
        (Path(tvm._core.__file__).read_bytes(), "was not made by tir-mlir"),
        (good.replace(b'"version":1', b'"version":9'), "is of format 9, and needs a newer"),
        (good.replace(b"memref<", b"nonsens"), "list of functions is damaged"),
    ]:
        (tmp_path / "bad.so").write_bytes(contents)
        with pytest.raises(ValueError, match=f"cannot load '.*bad.so': .*{message}"):
            load_module(tmp_path / "bad.so")


def find_lines(path):
    """The lines of this file that the code at `path` has."""
    llvm = Path(os.environ.get("TIR_LLVM_BIN_DIR", "/usr/lib/llvm-22/bin"))
    listing = subprocess.check_output([llvm / "llvm-objdump", "-d", "-l", path], text=True)
    lines = Path(__file__).read_text().splitlines()
    numbers = re.findall(rf"(?m)^; {re.escape(__file__)}:(\d+)$", listing)
    return " ".join({lines[int(number) - 1] for number in numbers})


def test_debug_keeps_the_lines_of_tvmscript_and_te(tmp_path):
    @T.prim_func
    def root(x: T.Buffer((99,), "float32"), y: T.Buffer((99,), "float32")):
        for i in range(99):
            y[i] = T.sqrt(x[i])

    x = te.placeholder((99,), "float32", name="x")
    y = te.compute((99,), lambda i: x[i] / 3, name="y")
    for function, text in [(root, "T.sqrt"), (te.create_prim_func([x, y]), "x[i] / 3")]:
        built = tvm.build(function)
        built.export_library(tmp_path / "libk.so", debug=True)
        assert text in find_lines(tmp_path / "libk.so")
        built.export_library(tmp_path / "libk.so")
        assert not find_lines(tmp_path / "libk.so")
