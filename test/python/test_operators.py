# RUN: %pytest %s
# SHARDS: 4
# REQUIRES: torch
"""Each operator matches PyTorch on its samples, in each of its types."""

import pytest

from tir_mlir import ops, testing


@pytest.mark.parametrize("name", ops.registry())
def test_operator(name):
    testing.check_operator(ops.registry()[name])
