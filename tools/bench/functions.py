"""Times each function of the math dialect on one thread: `tools/dev bench functions`."""

import argparse
import os
import re
from functools import partial

import numpy as np
from host import describe_cpu
from peers import time_calls
from results import print_rows

import tir_mlir

# All three arrays fit in the L2 cache.
COUNT = 16384
SECONDS = 0.03
UNARY = (
    "exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan "
    "sinh cosh tanh asinh acosh atanh cbrt erf erfc"
)
BINARY = ["powf", "atan2"]


def measure(name: str, bits: int) -> float:
    """The nanoseconds for one element."""
    array = f"memref<{COUNT}xf{bits}>"
    operands = f"%x, %y : {array}, {array}" if name in BINARY else f"%x : {array}"
    module = tir_mlir.IRModule.from_mlir(
        f"""func.func @main(%x: {array}, %y: {array}, %z: {array}) {{
          linalg.map {{ math.{name} }} ins({operands}) outs(%z : {array})
          return }}"""
    )
    values = np.random.default_rng(0).random((3, COUNT)) + (name == "acosh")
    arrays = [tir_mlir.runtime.tensor(row.astype(f"float{bits}")) for row in values]
    call = partial(tir_mlir.build(module).entry_func, *arrays)
    return float(time_calls(call, SECONDS)["min_s"] / COUNT * 1e9)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the functions")
    pattern = parser.parse_args().only
    os.environ["OMP_NUM_THREADS"] = "1"
    print(describe_cpu())
    rows = [
        [f"`{name}`", *(f"{measure(name, bits):.2f} ns" for bits in (32, 64))]
        for name in UNARY.split() + BINARY
        if re.search(pattern, name)
    ]
    print_rows([["Function", "`f32`", "`f64`"], *rows])


if __name__ == "__main__":
    main()
