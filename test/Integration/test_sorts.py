# RUN: %pytest %s
"""Scans and sorts through the tools: on any number of threads, in loops, and as plain loops."""

import numpy as np
import pytest
from harness import EXAMPLES, run, run_on_gpus

LONG_ROW = """
!row = tensor<200001xf32>
func.func @main(%x: !row) -> (!row, !row, tensor<9xi32>) {
  %sums = tir_graph.scan %x dimension 0 : !row {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tir_graph.yield %c : f32
  }
  %sorted = tir_graph.sort %x dimension 0 : !row
  %best, %at = tir_graph.top_k %x dimension 0 : !row -> tensor<9xf32>, tensor<9xi32>
  return %sums, %sorted, %at : !row, !row, tensor<9xi32>
}"""

IN_A_LOOP = """
func.func @main(%x: tensor<3x40xi32>) -> tensor<3x40xi32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %y = scf.for %i = %zero to %three step %one iter_args(%all = %x) -> tensor<3x40xi32> {
    %even = tensor.extract_slice %all[%i, 0] [1, 20] [1, 2] : tensor<3x40xi32> to tensor<20xi32>
    %sorted = tir_graph.sort %even dimension 0 : tensor<20xi32>
    %factor = arith.index_cast %i : index to i32
    %sums = tir_graph.scan %sorted dimension 0 : tensor<20xi32> {
    ^bb0(%a: i32, %b: i32):
      %scaled = arith.muli %a, %factor : i32
      %c = arith.addi %scaled, %b : i32
      tir_graph.yield %c : i32
    }
    %new = tensor.insert_slice %sums into %all[%i, 1] [1, 20] [1, 1]
        : tensor<20xi32> into tensor<3x40xi32>
    scf.yield %new : tensor<3x40xi32>
  }
  return %y : tensor<3x40xi32>
}"""


def test_the_number_of_threads_changes_no_bit():
    x = np.random.default_rng(0).standard_normal(200001, np.float32)
    alone, shared = (run(LONG_ROW, [x], flags=[f"--threads={n}"], outputs=3) for n in (1, 3))
    for one, other in zip(alone, shared, strict=True):
        assert one.tobytes() == other.tobytes()
    np.testing.assert_allclose(alone[0], np.cumsum(x, dtype=np.float64), atol=1e-2)
    np.testing.assert_array_equal(alone[1], np.sort(x))
    np.testing.assert_array_equal(alone[2], np.argsort(-x, kind="stable")[:9])


def test_slices_in_a_loop():
    x = np.random.default_rng(0).integers(-9, 9, (3, 40), np.int32)
    expected = x.copy()
    for i, row in enumerate(expected):
        row[1:21] = np.sort(row[::2])
        for j in range(2, 21):
            row[j] += row[j - 1] * i
    for [actual] in [run(IN_A_LOOP, [x], flags=["--check"]), *run_on_gpus(IN_A_LOOP, [x])]:
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("flags", [["--check"], ["--cpu=x86-64"]])
def test_the_example(flags):
    x = np.random.default_rng(0).standard_normal((4, 32000), np.float32)
    running, tokens = run((EXAMPLES / "sample.mlir").read_text(), [x], flags=flags, outputs=2)
    np.testing.assert_array_equal(tokens, np.argsort(-x, kind="stable")[:, :40])
    sums = np.cumsum(np.exp(np.take_along_axis(x, tokens, 1)), 1)
    np.testing.assert_allclose(running, sums / sums[:, -1:], rtol=1e-5)
