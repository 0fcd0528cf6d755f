"""Measures what shape constraints cost, when the program runs and when it is compiled."""

import json
import re
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

ROUNDS = 5
MATRIX = "tensor<?x?xf32>"
EXTENTS = "tensor<2xindex>"
# For constraint number i: its op, and the arguments that it ties together.
PATTERNS: dict[str, Callable[[int], tuple[str, int, int]]] = {
    "a chain of equal shapes": lambda i: ("eq", i, i + 1),
    "a chain of broadcasts": lambda i: ("broadcastable", i, i + 1),
    "broadcasts with one shape": lambda i: ("broadcastable", 0, i + 1),
    "equal and broadcast in turn": lambda i: (
        ("broadcastable", 0, i + 1) if i % 2 else ("eq", i, i + 2)
    ),
}


def time_empty_call(tools: Path, examples: Path, checks: str) -> float:
    """Seconds for mm_relu on empty matrices, where little but the checks runs."""
    with tempfile.TemporaryDirectory() as name:
        empty = Path(name, "empty.npy")
        np.save(empty, np.zeros((0, 0), np.float32))
        command: list[str | Path] = [
            tools / "tir-run",
            examples / "mm_relu.dynamic.mlir",
            f"--schedule={examples / 'mm_relu.tuned.mlir'}",
            f"--shape-checks={checks}",
            *[f"--input={empty}"] * 3,
            "--bench",
            "--json",
        ]
        return float(json.loads(subprocess.check_output(command))["median_s"])


def write_constraints(pattern: Callable[[int], tuple[str, int, int]], count: int) -> str:
    arguments = range(count + 2)
    lines = [f"func.func @f({', '.join(f'%t{i}: {MATRIX}' for i in arguments)}) {{"]
    lines += [f"%s{i} = shape.shape_of %t{i} : {MATRIX} -> {EXTENTS}" for i in arguments]
    for i in range(count):
        op, a, b = pattern(i)
        lines.append(f"%w{i} = shape.cstr_{op} %s{a}, %s{b} : {EXTENTS}, {EXTENTS}")
    return "\n".join([*lines, "return }"])


def time_prover(tools: Path, program: str) -> float:
    """Seconds in the pass alone, without parsing or printing."""
    command: list[str | Path] = [
        tools / "tir-opt",
        "--tir-prove-shape-constraints",
        "--mlir-timing",
    ]
    done = subprocess.run(command, input=program, capture_output=True, text=True, check=True)
    return float(re.findall(r"([\d.]+) \([ \d.]+%\) +ProveShapeConstraints", done.stderr)[0])


def report(tools: Path, examples: Path) -> None:
    print("\nOne call of mm_relu on empty matrices (target: the checks add under 100 ns)")
    for checks in ("runtime", "assume"):
        times = [time_empty_call(tools, examples, checks) for _ in range(ROUNDS)]
        print(f"  shape-checks={checks:<31}{statistics.median(times) * 1e9:>5.0f} ns")

    print("\nProving constraints (target: about 10x)")
    row = "  {:<28}{:>10}{:>10}{:>8}"
    print(row.format("", "1,000", "10,000", "ratio"))
    for name, pattern in PATTERNS.items():
        few, many = (
            min(time_prover(tools, write_constraints(pattern, count)) for _ in range(3))
            for count in (1000, 10_000)
        )
        print(row.format(name, f"{few:.3f} s", f"{many:.3f} s", f"{many / few:.1f}x"))
