"""Measures what a call from Python costs beyond its kernel."""

import importlib
import importlib.util
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import tir_mlir

CALLS = 20_000
PROGRAM = """
@T.prim_func
def add(a: T.handle, b: T.handle, c: T.handle):
    n = T.int64()
    A, B, C = T.match_buffer(a, (n, 2)), T.match_buffer(b, (n, 2)), T.match_buffer(c, (n, 2))
    C[0, 0] = A[0, 0] + B[0, 0]
"""


def time_call(function: Callable[..., object], wrap: Callable[[Any], object]) -> float:
    a, b, c = (wrap(np.ones((2, 2), np.float32)) for _ in range(3))
    return min(timeit.repeat(lambda: function(a, b, c), number=CALLS, repeat=7)) / CALLS


def report() -> None:
    function = tir_mlir.build(tir_mlir.script.from_source(PROGRAM))["main"]
    kinds: dict[str, Callable[[Any], object]] = {"NumPy": np.array, "nd.array": tir_mlir.nd.array}
    if importlib.util.find_spec("torch"):
        kinds["PyTorch"] = importlib.import_module("torch").tensor
    print("\nOne call from Python, of one addition on three arrays (target: under 2 us)")
    for name, wrap in kinds.items():
        print(f"  {name:<44}{time_call(function, wrap) * 1e6:>5.2f} us")
