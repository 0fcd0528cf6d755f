"""Races JAX programs against `jax.jit`, on one thread: `tools/dev bench jax`."""

import argparse
import importlib
import os
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from host import describe_cpu
from peers import time_calls
from results import print_rows

import tir_mlir

SECONDS = 0.1
# The error that a result may have, as a share of its largest element.
TOLERANCE = 1e-5
MEAN_TARGET, LEAST_TARGET = 1.2, 0.7


def import_jax_on_one_core() -> Any:
    """XLA sizes its pools by the cores that it may use, and no flag alone keeps it to one."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", JAX_PLATFORMS="cpu")
    jax = importlib.import_module("jax")
    # Or each call would be handed to another thread, and back.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def check(name: str, ours: Any, theirs: list[Any]) -> None:
    for own, expected in zip(ours if isinstance(ours, tuple) else [ours], theirs, strict=True):
        limit = TOLERANCE * np.abs(expected).max() if expected.dtype.kind == "f" else 0
        if not np.abs(np.asarray(own) - np.asarray(expected)).max() <= limit:
            sys.exit(f"{name}: wrong result")


def race(jax: Any, name: str, program: Any, rounds: int, folder: Path | None) -> list[float]:
    """The seconds of our call and of JAX's, and then of each compile."""
    function, arguments = jax.jit(program.function), program.arguments
    lowered, arrays = function.lower(*arguments), jax.device_put(arguments)
    text, began = lowered.as_text(), time.process_time()
    module = tir_mlir.IRModule.from_stablehlo(text)
    ours, between = tir_mlir.build(module), time.process_time()
    lowered.compile()
    compiles = [between - began, time.process_time() - between]
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name.split()[0]}.mlir").write_text(module.mlir())
    check(name, ours(*arguments), jax.tree.leaves(function(*arrays)))
    calls = [lambda: ours(*arguments), lambda: jax.block_until_ready(function(*arrays))]
    times = [[time_calls(call, SECONDS)["min_s"] for call in calls] for _ in range(rounds)]
    return [*np.min(times, 0), *compiles]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the programs")
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 101), metavar="N")
    parser.add_argument("--save", type=Path, metavar="FOLDER", help="for each program's .mlir")
    options = parser.parse_args()
    jax = import_jax_on_one_core()
    programs = importlib.import_module("jax_programs").get_programs()
    chosen = {name: each for name, each in programs.items() if re.search(options.only, name)}
    if not chosen:
        parser.error("no program has such a name")

    print(f"{describe_cpu()}; JAX {jax.__version__}; one thread")
    rows = [["Program", "Sizes", "Time", "jax.jit", "Ratio", "Compile", "jax.jit's"]]
    ratios = []
    for name, program in chosen.items():
        ours, theirs, *compiles = race(jax, name, program, options.rounds, options.save)
        ratios.append(theirs / ours)
        cells = [f"{ours * 1e6:,.0f} us", f"{theirs * 1e6:,.0f} us", f"{ratios[-1]:.2f}x"]
        rows.append([name, program.sizes, *cells, *(f"{each:.2f} s" for each in compiles)])
    print_rows(rows)
    print()
    for title, ratio, target in [
        ("The geometric mean", statistics.geometric_mean(ratios), MEAN_TARGET),
        ("The least", min(ratios), LEAST_TARGET),
    ]:
        print(f"{title} is {ratio:.2f}x, against {target}x{'.' if ratio >= target else ': MISSED'}")


if __name__ == "__main__":
    main()
