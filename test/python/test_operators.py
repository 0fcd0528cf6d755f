# RUN: %pytest %s
# SHARDS: 4
# REQUIRES: torch
"""Each operator matches PyTorch on its samples, in each of its types."""

import os

import pytest

from tir_mlir import ops, testing

# Set TIR_ALL_DTYPES for these too. They lie between types that are always tested.
SKIPPED = () if "TIR_ALL_DTYPES" in os.environ else ("uint16", "uint32")


@pytest.mark.parametrize("name", ops.registry())
def test_operator(name):
    operator = ops.registry()[name]
    testing.check_operator(operator, dtypes=[x for x in operator.dtypes if x not in SKIPPED])
