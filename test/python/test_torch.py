# RUN: %pytest %s
# REQUIRES: torch
"""PyTorch has its own OpenMP, and its tensors come by DLPack."""

import subprocess
import sys
from pathlib import Path

import pytest

USE = """
from samples import mm_relu
import tir_mlir
sch = tir_mlir.tir.Schedule(mm_relu)
sch.parallel(sch.get_loops("Y")[0])
function = tir_mlir.build(sch.mod)
import torch
a, c = torch.randn(200, 200), torch.empty(200, 200)
function(a, a, c)
torch.testing.assert_close(c, (a @ a).relu(), atol=1e-3, rtol=0)
"""


@pytest.mark.parametrize("first", ["torch", "tir_mlir"])
def test_either_is_imported_first(first):
    command = [sys.executable, "-c", f"import {first}\n{USE}"]
    assert subprocess.run(command, cwd=Path(__file__).parent, check=False).returncode == 0
