# RUN: %pytest %s
"""The reference page of each primitive is true."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from samples import whole

import tir_mlir as tvm

PAGES = sorted((Path(__file__).parents[2] / "docs/reference/primitives").glob("*.md"))


def test_each_method_has_a_page():
    others = {"copy", "fork_seed", "func_working_on", "get_sblock", "mod", "show", "trace"}
    methods = {name for name in vars(tvm.tir.Schedule) if not name.startswith("_")}
    assert methods - others - {"work_on"} == {page.stem for page in PAGES} - {"vector_lanes"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page):
    text = page.read_text()
    assert "\n1. " in text
    steps = re.search(r"(?s)## Example\s*```mlir\n(.*?)```", text)[1]
    assert f"transform.tir.{page.stem} " in steps
    sources = re.findall(r"(?s)```python\n(.*?)```", text)
    before, after = [
        *(tvm.IRModule({"main": tvm.script.from_source(each)}) for each in sources),
        *map(tvm.IRModule.from_mlir, re.findall(r"(?s)```mlir\n(module.*?)```", text)),
    ]
    assert not tvm.ir.structural_equal(before, after)

    script = f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        {steps} transform.yield }} }}"""
    both = before.mlir().rstrip().removesuffix("}") + script + "}"
    command = ["tir-opt", "--tir-set-target=cpu=haswell", "--tir-apply-schedule"]
    scheduled = tvm.IRModule.from_mlir(subprocess.check_output(command, input=both, text=True))
    tvm.ir.assert_structural_equal(scheduled, after)

    shapes = [eval(shape) for shape in re.findall(r"T\.Buffer\((\(.*?\))", sources[0])]
    wanted, actual = ([whole(*shape) for shape in shapes] for _ in range(2))
    tvm.build(before)(*wanted)
    tvm.build(after)(*actual)
    np.testing.assert_equal(actual, wanted)
