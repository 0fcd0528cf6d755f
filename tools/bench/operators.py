"""Times each operator of the registry against its reference: `tools/dev bench operators`."""

import argparse
import functools
import importlib
import os
import re
import runpy
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
from host import SETTLE_SECONDS, describe_cpu
from peers import time_calls

import tir_mlir
from tir_mlir import ops
from tir_mlir.ops import _check

SECONDS = 0.1


def race(operator: ops.Operator, rounds: int, pause: float) -> tuple[float, float]:
    """Our time, and that of the reference. Both allocate their results."""
    if operator.benchmark is None:
        raise SystemExit(f"{operator.name} has no benchmark")
    expected = _check.Expectation(operator, operator.benchmark, operator.dtypes[0])
    args, kwargs = expected.arguments
    expected.check(operator(*args, **kwargs), expected.arguments, "eager")
    times: dict[Callable[..., Any], list[float]] = {
        operator: [],
        _check.get_reference(operator): [],
    }
    for _ in range(rounds):
        for function, own in times.items():
            time.sleep(pause)
            own.append(time_calls(functools.partial(function, *args, **kwargs), SECONDS)["min_s"])
    ours, theirs = map(min, times.values())
    return ours, theirs


def report_overhead() -> None:
    def time_call(function: Callable[..., object], x: Any) -> str:
        function(x, x)
        seconds = min(timeit.repeat(lambda: function(x, x), number=10_000, repeat=9)) / 10_000
        return f"{seconds * 1e6:.1f} us"

    print("\n| A call that adds two elements | Eager | Captured | Prepared |\n|---|---|---|---|")
    torch = importlib.import_module("torch")
    for name, x in {"NumPy's arrays": np.ones(2, "f"), "PyTorch's": torch.ones(2)}.items():
        captured = tir_mlir.graph(lambda a, b: a + b)
        cells = [time_call(each, x) for each in (ops.add, captured, captured.prepare(x, x))]
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="Python files that define more operators")
    parser.add_argument("--only", default="", help="a pattern for the names of the operators")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    for path in options.files:
        runpy.run_path(path)
    chosen = [x for x in ops.registry().values() if re.search(options.only, x.name)]
    if not chosen:
        parser.error("no operator has such a name")

    print(f"{describe_cpu()}; {options.threads} thread(s)\n")
    print("| Operator | Arguments | Time | Speed over PyTorch's |\n|---|---|---|---|")
    ratios = []
    with tempfile.TemporaryDirectory() as os.environ["TIR_MLIR_CACHE_DIR"]:
        for each in chosen:
            ours, theirs = race(each, options.rounds, SETTLE_SECONDS * (options.threads > 1))
            ratios.append(theirs / ours)
            print(f"| {each.name} | {each.benchmark} | {ours * 1e6:,.0f} us | {ratios[-1]:.2f}x |")
        print(f"\nThe geometric mean is {statistics.geometric_mean(ratios):.2f}x.")
        report_overhead()


if __name__ == "__main__":
    main()
