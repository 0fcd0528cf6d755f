# RUN: %pytest %s
"""On random programs, remarks change no code, and each stands at a line of the program."""

import re

import pytest
from harness import tool
from linalg_programs import Program


@pytest.mark.parametrize("seed", range(12))
def test_program(seed):
    text, pipeline = Program(seed).text(), f"--tir-to-{['llvm', 'nvvm'][seed % 2]}-pipeline"
    silent = tool("tir-opt", pipeline, stdin=text)
    said = tool("tir-opt", pipeline, "--remarks-filter=tir-.*", stdin=text)
    assert (said.returncode, said.stdout) == (0, silent.stdout)
    assert "remark:" not in silent.stderr
    places = re.findall(r"(?m)^(.*)remark: ", said.stderr)
    assert places
    assert all(re.fullmatch(r"<stdin>:[1-9]\d*:\d+: ", place) for place in places), said.stderr
