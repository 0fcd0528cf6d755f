# RUN: %pytest %s
# SHARDS: 2
"""Each operator, with arrays that a frozen graph packs and folds."""

import pytest

from tir_mlir import graph, ops
from tir_mlir.ops._check import Expectation


@pytest.mark.parametrize("name", ops.registry())
def test_with_weights(name):
    """The first array of a sample is an argument; and in the first sample also a weight."""
    operator = ops.registry()[name]
    samples = [each for each in operator.samples if not each.kwargs.get("training")]
    cases = [Expectation(operator, each, operator.dtypes[0]) for each in samples]
    calls = [each.arguments for each in cases]

    @graph(frozen=True)
    def function(firsts):
        results = [
            operator(*first, *args[1:], **kwargs)
            for first, (args, kwargs) in zip(firsts, calls, strict=True)
        ]
        return [*results, operator(*calls[0][0], **calls[0][1])]

    results = function([args[:1] for args, _ in calls])
    for case, result in zip([*cases, cases[0]], results, strict=True):
        case.check(result, case.arguments, "frozen")
