# RUN: %pytest %s
"""A program for TVM runs once `tvm` is `tir_mlir` in its imports."""

import importlib
import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tir_mlir as tvm
from tir_mlir import _tvm_paths

IMPORTS = [
    ("base", "TVMError", tvm.TVMError),
    ("driver", "build", tvm.build),
    ("driver.build_module", "build", tvm.build),
    ("error", "TVMError", tvm.TVMError),
    ("ir", "IRModule", tvm.IRModule),
    ("ir.base", "assert_structural_equal", tvm.ir.assert_structural_equal),
    ("ir.expr", "PrimExpr", tvm.tir.PrimExpr),
    ("ir.module", "IRModule", tvm.IRModule),
    ("runtime", "ndarray", tvm.nd),
    ("runtime.module", "load_module", tvm.runtime.load_module),
    ("runtime.ndarray", "array", tvm.nd.array),
    ("runtime.ndarray", "Device", tvm.runtime.Device),
    ("s_tir.schedule", "Schedule", tvm.tir.Schedule),
    ("s_tir.schedule.trace", "Trace", tvm.tir.Trace),
    ("script", "tir", tvm.script.tir),
    ("script.ir", "ir_module", tvm.script.ir_module),
    ("script.parser", "ir", tvm.script.ir),
    ("script.parser", "ir_module", tvm.script.ir_module),
    ("script.parser.tir", "prim_func", tvm.script.tir.prim_func),
    ("script.tir", "prim_func", tvm.script.tir.prim_func),
    ("script.tirx", "prim_func", tvm.script.tir.prim_func),
    ("target.target", "Target", tvm.target.Target),
    ("te.operation", "compute", tvm.te.compute),
    ("te.tensor", "Tensor", tvm.te.Tensor),
    ("testing.utils", "assert_allclose", tvm.testing.assert_allclose),
    ("tir.expr", "IntImm", tvm.tir.IntImm),
    ("tir.function", "TensorIntrin", tvm.tir.TensorIntrin),
    ("tir.op", "log2", tvm.tir.log2),
    ("tir.schedule", "BlockRV", tvm.tir.BlockRV),
    ("tir.schedule.instruction", "Instruction", tvm.tir.Instruction),
    ("tir.schedule.schedule", "ScheduleError", tvm.tir.ScheduleError),
    ("tirx.function", "PrimFunc", tvm.tir.PrimFunc),
]


@pytest.mark.parametrize(("path", "name", "wanted"), IMPORTS)
def test_a_path_gives_the_same_object(path, name, wanted):
    names = {"tvm": tvm}
    exec(f"from tir_mlir.{path} import {name} as imported\nread = tvm.{path}.{name}", names)
    assert names["imported"] is wanted
    assert names["read"] is wanted
    assert importlib.util.find_spec(f"tir_mlir.{path}")


@pytest.mark.parametrize("path", ["ir.module", "s_tir.schedule.trace", "script.parser.tir"])
def test_a_path_may_be_the_first_import(path):
    subprocess.run([sys.executable, "-c", f"from tir_mlir.{path} import *"], check=True)


@pytest.mark.parametrize("path", ["relax", "ir.transform", "tir.schedule.state"])
def test_what_is_missing_stays_missing(path):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"tir_mlir.{path}")


def test_the_manual_lists_each_path():
    page = (Path(__file__).parents[2] / "docs/from-tvm.md").read_text()
    table = page.partition("## Import paths")[2].partition("\n## ")[0]
    listed = re.findall(r"`(.*?)`", "".join(re.findall(r"(?m)^\|(.*?)\|", table)))
    assert set(listed) == {*_tvm_paths.PARTS, *_tvm_paths.ALIASES}


def test_a_program_in_the_older_style():
    from tir_mlir.ir.module import IRModule

    from tir_mlir.script import tir as T

    dtype = "float32"

    @tvm.script.ir_module
    class Scale:
        @T.prim_func
        def triple(X: T.Buffer[(6, 10), dtype], Y: T.Buffer[(6, 10), dtype]):
            T.func_attr({"global_symbol": "triple", "tir.noalias": True})
            for row, column in T.grid(6, 10):
                with T.block("Y"):
                    r, c = T.axis.remap("SS", [row, column])
                    Y[r, c] = X[r, c] * T.float32(3)

    assert type(Scale) is IRModule
    sch = tvm.tir.Schedule(Scale)
    sch.split(sch.get_loops(sch.get_block("Y", func_name="triple"))[1], factors=[None, 4])
    built = tvm.build(sch.mod, target="llvm")
    x, y = tvm.nd.array(np.arange(60, dtype="float32").reshape(6, 10)), tvm.nd.empty((6, 10))
    assert built.time_evaluator("triple", tvm.cpu())(x, y).mean > 0
    np.testing.assert_array_equal(y.numpy(), x.numpy() * 3)
