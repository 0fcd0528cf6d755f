# RUN: %pytest %s
# SHARDS: 4
# REQUIRES: torch
"""Each operator matches PyTorch in the emulator, and on a GPU if there is one."""

import os

import pytest

import tir_mlir
from tir_mlir import ops, testing

# Set TIR_ALL_DTYPES for the others, which differ only in the types of the same kernels.
DTYPES = ("float32", "float16", "int32")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("target", ["cuda-emu", "cuda"])
@pytest.mark.parametrize("name", ops.registry())
def test_operator(name, target):
    if target == "cuda" and not tir_mlir.cuda(0).exist:
        pytest.skip("there is no CUDA GPU")
    operator = ops.registry()[name]
    dtypes = [x for x in operator.dtypes if x in DTYPES or x == operator.dtypes[0]]
    testing.check_operator(operator, target, None if "TIR_ALL_DTYPES" in os.environ else dtypes)
