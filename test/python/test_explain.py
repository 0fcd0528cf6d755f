# RUN: %pytest %s
"""`graph.explain` tells of kernels and of what is slow, at the lines of the user's function."""

import inspect
import re

import numpy as np
import pytest

import tir_mlir
from tir_mlir import ops

WEIGHT = np.ones((256, 128), "float32")
X = np.ones((64, 128), "float32")


def place_of(function, text):
    lines, first = inspect.getsourcelines(function)
    (offset,) = (number for number, line in enumerate(lines) if text in line)
    return f"{__file__}:{first + offset}"


def layer(x):
    y = ops.linear(x, WEIGHT)
    y = y * 2
    return ops.relu(y)


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
@pytest.mark.parametrize("frozen", [False, True])
def test_a_kernel_has_its_rule_and_the_lines_that_were_fused(target, frozen):
    text = tir_mlir.graph(layer, target=target, frozen=frozen).explain(X)
    packs = target == "llvm" and not frozen
    assert re.match(rf"layer: \d kernels?, {'1 thing' if packs else 'nothing'} left slow\n", text)
    assert ("say frozen=True" in text) == packs
    (kernel,) = (each for each in text.split("\n\n") if "the contraction rule" in each)
    for code, name in [("ops.linear", "linear"), ("y * 2", "mul"), ("ops.relu", "relu")]:
        assert f"{place_of(layer, code)}: {name}\n" in kernel
        assert code in kernel


def test_a_prepared_graph():
    assert "1 kernel, nothing left slow" in tir_mlir.graph(layer).prepare(X).explain()


def test_attention_has_nothing_slow():
    q = np.ones((2, 4, 128, 64), "float32")
    text = tir_mlir.graph(lambda q, k, v: ops.scaled_dot_product_attention(q, k, v)).explain(
        q, q, q
    )
    assert "nothing left slow" in text, text


def test_equal_kernels_are_one_with_the_lines_of_both():
    def twice(x, y):
        first = ops.softmax(x, -1)
        second = ops.softmax(y, -1)
        return first, second

    text = tir_mlir.graph(twice).explain(X, X)
    assert text.startswith("twice: 1 kernel, nothing left slow")
    assert "has 2 calls" in text
    assert place_of(twice, "first =") in text
    assert place_of(twice, "second =") in text


def test_what_is_slow_is_at_its_line():
    def slow(x, table, rows):
        sums = ops.sum(x, -1)
        picked = ops.embedding(rows, table)
        return sums, ops.remainder(picked, 1.5)

    text = tir_mlir.graph(slow).explain(
        np.ones((999, 3), "float32"), np.ones((50, 64)), np.zeros(99, "int64")
    )
    for code, reason in [
        ("ops.sum", "sum: .* stays scalar: it reduces 3 elements"),
        ("ops.embedding", "embedding: .* inside a loop"),
        ("ops.remainder", "remainder: .* calls libm for each lane"),
    ]:
        assert re.search(f"slow: {re.escape(place_of(slow, code))}: {reason}", text), text


def test_it_says_the_same_of_code_from_the_cache(compilations):
    before = tir_mlir.graph(layer).explain(X)
    assert not compilations
    tir_mlir.graph(layer)(X)
    cached = tir_mlir.graph(layer)
    np.testing.assert_array_equal(cached(X), np.full((64, 256), 256))
    assert len(compilations) == 1
    assert cached.explain(X) == before
    assert repr(before) == before


def test_it_runs_nothing():
    def update(x):
        x += 1

    x = X.copy()
    tir_mlir.graph(update).explain(x)
    np.testing.assert_array_equal(x, X)


def test_bad_arguments_are_refused_as_in_a_call():
    with pytest.raises(ValueError, match="linear"):
        tir_mlir.graph(layer).explain(X[:, :5])
