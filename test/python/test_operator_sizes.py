# RUN: %pytest %s
# REQUIRES: torch
"""With every size symbolic, each operator follows PyTorch to sizes near those of its samples."""

import os

import pytest

import tir_mlir
from tir_mlir import ops
from tir_mlir._graph import trees
from tir_mlir.ops import Random, Sample
from tir_mlir.ops._check import Expectation

# With TIR_ALL_SAMPLES, not only the first two.
COUNT = None if "TIR_ALL_SAMPLES" in os.environ else 2
TARGET = os.environ.get("TIR_TARGET", "llvm")


def vary(sample):
    """The sample; and for each size in it, one with a greater size in its place."""
    arguments = sample.args, sample.kwargs
    sizes = {n for _, x in trees.iterate(arguments) if isinstance(x, Random) for n in x.shape}
    yield sample
    for size in sorted(sizes - {0, 1}):

        def grow(x, size=size):
            if not isinstance(x, Random):
                return x
            shape = [n + 23 * (n == size) for n in x.shape]
            return Random(*shape, dtype=x.dtype, low=x.low, high=x.high)

        args, kwargs = trees.convert(grow, arguments)
        yield Sample(*args, **kwargs)


def capture(operator, sample):
    leaves = [leaf for _, leaf in trees.iterate((sample.args, sample.kwargs))]
    ranks = [len(leaf.shape) for leaf in leaves if isinstance(leaf, Random)]

    def function(a=None, b=None, c=None, d=None, e=None):
        given = iter([a, b, c, d, e])
        args, kwargs = trees.convert(
            lambda x: next(given) if isinstance(x, Random) else x, (sample.args, sample.kwargs)
        )
        return operator(*args, **kwargs)

    symbolic = {name: range(rank) for name, rank in zip("abcde", ranks, strict=False)}
    return tir_mlir.graph(function, symbolic=symbolic, target=TARGET, sanitize=TARGET != "llvm")


# A graph warns if it has to give up its symbols.
@pytest.mark.filterwarnings("error:.* is compiled anew", "error:(?s).*one thread")
@pytest.mark.parametrize("name", ops.registry())
def test_operator(name):
    operator = ops.registry()[name]
    for sample in operator.samples[:COUNT]:
        captured = capture(operator, sample)
        for varied in vary(sample):
            try:
                expected = Expectation(operator, varied, operator.dtypes[0])
            except (RuntimeError, ValueError):
                assert varied is not sample
                continue
            given = [x for _, x in trees.iterate(expected.arguments) if hasattr(x, "shape")]
            expected.check(captured(*given), expected.arguments, "symbolic")
