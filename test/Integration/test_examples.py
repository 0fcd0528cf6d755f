# RUN: %pytest %s
"""The files in docs/examples, and the demo."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from harness import EXAMPLES, ROOT, Failed, expect, integers, run, tool


@pytest.mark.parametrize("schedule", [None, "tutorial", "tuned"])
def test_mm_relu(schedule, tmp_path):
    a, b = np.random.default_rng(0).random((2, 128, 128), np.float32)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b - 0.25)
    flags = ["--input=a.npy", "--input=b.npy", "--output=c.npy", "--check", "--bench", "--json"]
    flags += ["--schedule", EXAMPLES / f"mm_relu.{schedule}.mlir"] if schedule else []
    done = tool("tir-run", EXAMPLES / "mm_relu.mlir", *flags, cwd=tmp_path)
    report = json.loads(done.stdout)
    assert 0 < report["min_s"] <= report["median_s"]
    assert report["compile_s"] > 0
    wanted = np.maximum(a @ (b - 0.25), 0)
    np.testing.assert_allclose(np.load(tmp_path / "c.npy"), wanted, rtol=1e-5)


def with_registers(name, count):
    """The example's schedule with tiles `count` registers wide, as on another CPU."""
    text = (EXAMPLES / f"{name}.tuned.mlir").read_text()
    assert "registers 2" in text
    return text.replace("registers 2", f"registers {count}")


@pytest.mark.parametrize("registers", [1, 2, 4])
@pytest.mark.parametrize("flags", [["--threads=1"], ["--threads=3", "--sanitize"]])
def test_matmul(flags, registers):
    a, b = integers(1000, 777, dtype=np.float32), integers(777, 513, dtype=np.float32)
    program = (EXAMPLES / "matmul.mlir").read_text() + with_registers("matmul", registers)
    (c,) = run(program, [a, b, np.full((1000, 513), np.nan, np.float32)], flags=flags)
    np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize("name", ["mm_relu", "matmul"])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (13, 203, 37), (0, 3, 5), (259, 5, 64)])
def test_the_tuned_schedules_suit_dynamic_sizes(name, sizes):
    text = re.sub(r"memref<\d+x\d+x", "memref<?x?x", (EXAMPLES / f"{name}.mlir").read_text())
    text = re.sub(r"%(v?)([ijk]) in \d+", r"%\1\2 in %size_\2", text)
    text = text.replace('"Y" :', '"Y" (%size_i, %size_j) :')
    text = text.replace(
        "%zero =",
        """%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %size_i = memref.dim %A, %c0 : memref<?x?xf32>
        %size_k = memref.dim %A, %c1 : memref<?x?xf32>
        %size_j = memref.dim %B, %c1 : memref<?x?xf32>
        %zero =""",
    )
    a, b = integers(*sizes[:2], dtype=np.float32), integers(*sizes[1:], dtype=np.float32)
    (c,) = run(text + with_registers(name, 2), [a, b])
    np.testing.assert_array_equal(c, np.maximum(a @ b, 0) if name == "mm_relu" else a @ b)


@pytest.mark.parametrize("checks", ["runtime", "assume"])
@pytest.mark.parametrize("schedule", ["tutorial", "tuned"])
@pytest.mark.parametrize("sizes", [(128, 128, 128), (7, 3, 50), (0, 3, 5), (4, 3, 0), (9, 0, 40)])
def test_mm_relu_of_any_size(sizes, schedule, checks):
    text = (EXAMPLES / "mm_relu.dynamic.mlir").read_text()
    flags = ["--schedule", EXAMPLES / f"mm_relu.{schedule}.mlir", f"--shape-checks={checks}"]
    a, b = integers(*sizes[:2], dtype=np.float32), integers(*sizes[1:], dtype=np.float32)
    (c,) = run(text, [a, b], flags=[*flags, "--sanitize"])
    np.testing.assert_array_equal(c, np.maximum(a @ b, 0))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3, 4), (2, 6)], "B must be K x N: shapes are not equal: [2, 6] and [4, 6]"),
        ([(3, 4), (4, 6), (2, 6)], "C must be M x N: shapes are not equal: [2, 6] and [3, 6]"),
    ],
)
def test_mm_relu_of_sizes_that_do_not_fit(shapes, message):
    text = (EXAMPLES / "mm_relu.dynamic.mlir").read_text() + with_registers("mm_relu", 2)
    with pytest.raises(Failed, match=re.escape(message)):
        run(text, [np.ones(shape, np.float32) for shape in shapes])


@pytest.mark.parametrize(
    "shapes", [((2, 3), (2, 3)), ((4, 1), (1, 5)), ((1, 1), (3, 2)), ((0, 1), (1, 3))]
)
def test_broadcast_add(shapes):
    a, b = (integers(*shape, dtype=np.float32, seed=i) for i, shape in enumerate(shapes))
    expect((EXAMPLES / "broadcast_add.mlir").read_text(), [a, b], None, a + b)


def test_broadcast_add_of_shapes_that_do_not_fit():
    with pytest.raises(Failed, match=r"mlir:6:11: error: .* broadcast: \[2, 3\] and \[0, 3\]"):
        run(
            (EXAMPLES / "broadcast_add.mlir").read_text(),
            [np.ones((2, 3), np.float32), np.ones((0, 3), np.float32)],
        )


def test_demo():
    command = [sys.executable, ROOT / "tools/bench/bench.py", "demo", "--rounds", "1"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for row in ("plain loops", "tutorial schedule", "tuned schedule", "NumPy"):
        assert re.search(rf"^  {row} .* us .*x", table, re.MULTILINE)
