"""Memory and speed of graphs, by the size of their weights or caches: `tools/dev bench weights`.

Each case has a process of its own, with one thread. Time is that of the CPU.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from host import describe_cpu

import tir_mlir
from tir_mlir import ops

MIB = 1 << 20
WIDTH = 2048
RNG = np.random.default_rng(0)


def read_status(key: str) -> int:
    """In bytes."""
    return int(Path("/proc/self/status").read_text().partition(f"{key}:")[2].split()[0]) * 1024


def time_in_turn(calls: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """The best time of each."""
    best, end = [np.inf] * len(calls), time.monotonic() + seconds
    for turn in itertools.count():
        for position, call in enumerate(calls):
            began = time.thread_time()
            call()
            best[position] = min(best[position], time.thread_time() - began)
        if turn >= 2 and time.monotonic() > end:
            break
    return best


def check(found: Any, wanted: Any) -> None:
    if not np.abs(found - wanted).max() <= 1e-4 * np.abs(wanted).max():
        sys.exit("wrong result")


def create_weights(count: int) -> list[Any]:
    """No two are equal, or they would share their memory."""
    first = RNG.standard_normal((WIDTH, WIDTH), "f") * np.float32((2 / WIDTH) ** 0.5)
    return [np.roll(first, 1 + layer, axis=1) for layer in range(count)]


def create_model(layers: Sequence[Any], table: Any) -> tir_mlir.Graph:
    """With a `table`, the rows are looked up in it, and it is the last layer too."""

    def model(x: Any) -> Any:
        x = x if table is None else ops.embedding(x, table)
        for weight in layers:
            x = ops.relu(ops.linear(x, weight))
        return x if table is None else ops.linear(x, table)

    return tir_mlir.graph(model, frozen=True)


def measure_model(mebibytes: int, is_tied: bool) -> list[str]:
    """Six versions: for 1 and 16 rows, for any number, and three prepared ones."""
    # The compiler's own code comes into memory once, whatever the model is.
    create_model([np.ones((64, 64), "f")], None)(np.ones((4, 64), "f"))
    count = mebibytes * MIB // (WIDTH * WIDTH * 4)
    # A fifth of all, as in SmolLM2.
    layers = create_weights(count - count // 5 * is_tied)
    table = RNG.standard_normal((count // 5 * WIDTH, WIDTH), "f") if is_tied else None
    x: Any = np.arange(32) * 7 if is_tied else RNG.standard_normal((32, WIDTH), "f")
    wanted = x[:16] if table is None else table[x[:16]]
    for weight in layers:
        wanted = np.maximum(wanted @ weight.T, 0)
    wanted = wanted if table is None else wanted @ table.T

    Path("/proc/self/clear_refs").write_text("5")
    before, model = read_status("VmRSS"), create_model(layers, table)
    for rows in (16, 1, 5):
        check(model(x[:rows]), wanted[:rows])
    prepared = [model.prepare(x[:rows]) for rows in (2, 8, 32)]
    added, peak = (read_status(key) - before for key in ("VmRSS", "VmHWM"))
    del prepared
    one, many = time_in_turn([lambda: model(x[:1]), lambda: model(x[:16])], 1)
    size = count * WIDTH * WIDTH * 4
    cells = [f"{size // MIB:,} MiB{', tied' * is_tied}"]
    cells += [f"{each / size:.2f}x" for each in (added, peak)]
    return cells + [f"{each / count * 1e3:.2f} ms" for each in (one, many)]


def measure_rows(rows: int, side: int) -> list[str]:
    weight, x = RNG.standard_normal((side, side), "f"), RNG.standard_normal((rows, side), "f")
    symbolic = tir_mlir.graph(lambda x: ops.linear(x, weight), frozen=True, symbolic={"x": [0]})
    static = tir_mlir.graph(lambda x: ops.linear(x, weight)).prepare(x)
    for each in (static, symbolic):
        check(each(x), x @ weight.T)
    fixed, free = time_in_turn([lambda: static(x), lambda: symbolic(x)], 1)
    return [str(rows), f"{fixed * 1e3:.2f} ms", f"{free * 1e3:.2f} ms", f"{fixed / free:.2f}x"]


def measure_update(rows: int) -> list[str]:
    """One row of a cache, at a place that is given as an array."""

    @tir_mlir.graph
    def step(cache: Any, at: Any, row: Any) -> Any:
        cache[:, at] = row
        return cache[:, at]

    cache, row = np.ones((8, rows, 64), "float32"), np.ones((8, 64), "float32")
    at = np.array(rows // 2)
    (best,) = time_in_turn([lambda: [step(cache, at, row) for _ in range(1000)]], 1)
    return [f"{cache.nbytes / MIB:,g} MiB", f"{best * 1e3:.1f} us"]


CASES: dict[str, Callable[..., list[str]]] = {
    "model": measure_model,
    "rows": measure_rows,
    "update": measure_update,
}


def print_table(heads: list[str], case: str, all_arguments: Sequence[tuple[Any, ...]]) -> None:
    print(f"\n| {' | '.join(heads)} |\n{'|---' * len(heads)}|", flush=True)
    for arguments in all_arguments:
        with tempfile.TemporaryDirectory() as cache:
            settings = {"OMP_NUM_THREADS": "1", "TIR_MLIR_CACHE_DIR": cache}
            command = [sys.executable, __file__, "--case", json.dumps([case, *arguments])]
            subprocess.run(command, env=os.environ | settings, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mebibytes", type=int, nargs="*", default=[112, 512, 1536, 4096])
    parser.add_argument("--rows", type=int, nargs="*", default=[1, 5, 16, 128])
    parser.add_argument("--case", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        case, *arguments = options.case
        return print(f"| {' | '.join(CASES[case](*arguments))} |")
    if any(each < 16 for each in options.mebibytes):
        parser.error("a layer has 16 MiB")
    print(describe_cpu())
    models = [*((each, False) for each in options.mebibytes), (480, True)]
    print_table(["Weights", "Added", "Peak", "A layer, 1 row", "16 rows"], "model", models)
    heads = ["Rows", "Static", "Symbolic", "Speed"]
    print_table(heads, "rows", [(rows, 4096) for rows in options.rows])
    print_table(["Cache", "A call"], "update", [(rows,) for rows in (512, 16384, 524288)])


if __name__ == "__main__":
    main()
