"""Checks the examples against NumPy, then times both: `tools/dev demo` and `bench examples`."""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import calls
import numpy as np
import primitives
import shapes
from host import ROOT, TIR_RUN, call, describe_cpu

EXAMPLES = ROOT / "docs" / "examples"
# The error that a result may have, as a share of its largest element.
TOLERANCE = 1e-5
MAX_COMPILE_SECONDS = 0.5


@dataclass(frozen=True)
class Workload:
    """A program in docs/examples that multiplies an m x k by a k x n matrix."""

    name: str
    m: int
    k: int
    n: int

    def inputs(self, folder: Path) -> list[Path]:
        """Files of random A and B, which are made on first use."""
        paths = [folder / f"{self.name}.{operand}.npy" for operand in "ab"]
        for seed, shape in enumerate([(self.m, self.k), (self.k, self.n)]):
            if not paths[seed].exists():
                np.save(paths[seed], np.random.default_rng(seed).standard_normal(shape, np.float32))
        return paths


@dataclass
class Contender:
    """One way to do a piece of work, and the reports of its runs."""

    workload: Workload
    label: str
    schedule: str | None = None
    threads: int = 1
    is_numpy: bool = False
    is_dynamic: bool = False
    reports: list[dict[str, float]] = field(default_factory=list)
    library: str = ""

    def command(self, folder: Path) -> list[str | Path]:
        a, b = self.workload.inputs(folder)
        if self.is_numpy:
            peer = Path(__file__).with_name("numpy_example.py")
            return [sys.executable, peer, self.workload.name, a, b, str(self.threads)]
        program = f"{self.workload.name}{'.dynamic' * self.is_dynamic}.mlir"
        command: list[str | Path] = [TIR_RUN, EXAMPLES / program]
        if self.schedule:
            command += ["--schedule", EXAMPLES / f"{self.workload.name}.{self.schedule}.mlir"]
        return [*command, "--input", a, "--input", b, f"--threads={self.threads}"]

    def check(self, folder: Path) -> None:
        """Exit unless the result matches NumPy's in double precision."""
        output = folder / "c.npy"
        call([*self.command(folder), "--output", output])
        a, b = (np.load(path).astype(np.float64) for path in self.workload.inputs(folder))
        expected = np.maximum(a @ b, 0) if self.workload.name == "mm_relu" else a @ b
        error = np.abs(np.load(output) - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:
            sys.exit(
                f"{self.workload.name}, {self.label}: wrong result (relative error {error:.3g})"
            )

    def measure(self, folder: Path) -> None:
        flags = [] if self.is_numpy else ["--bench", "--json"]
        report = json.loads(call([*self.command(folder), *flags]))
        self.library = report.get("library", "")
        self.reports.append(report)

    @property
    def seconds(self) -> float:
        return min(report["min_s"] for report in self.reports)

    def median(self, key: str) -> float:
        return statistics.median(report[key] for report in self.reports)


def race(contenders: list[Contender], rounds: int) -> None:
    """Check each contender, then time them in turns, so that noise falls on all alike."""
    with tempfile.TemporaryDirectory() as name:
        for contender in contenders:
            if not contender.is_numpy:
                contender.check(Path(name))
        for _ in range(rounds):
            for contender in contenders:
                contender.measure(Path(name))


def print_table(contenders: list[Contender]) -> None:
    """One row each. Speed-ups are over the first contender."""
    workload, threads = contenders[0].workload, contenders[0].threads
    print(f"\n{workload.name} {workload.m}x{workload.k}x{workload.n}, f32, {threads} thread(s)")
    row = "  {:<18}{:>12}{:>12}{:>9}{:>10}{:>9}"
    print(row.format("", "best", "median", "GFLOP/s", "speed-up", "compile"))
    for contender in contenders:
        cells = [
            f"{contender.seconds * 1e6:,.1f} us",
            f"{contender.median('median_s') * 1e6:,.1f} us",
            f"{2 * workload.m * workload.k * workload.n / contender.seconds / 1e9:.1f}",
            f"{contenders[0].seconds / contender.seconds:.2f}x",
            "" if contender.is_numpy else f"{contender.median('compile_s'):.2f} s",
        ]
        print(row.format(contender.label, *cells).rstrip())


def print_targets(ratios: list[tuple[str, Contender, Contender, float]]) -> None:
    row = "  {:<44}{:>8}   {:<15}{}"
    print("\nTargets")
    for title, ours, other, least in ratios:
        ratio = other.seconds / ours.seconds
        verdict = "met" if ratio >= least else "MISSED"
        print(row.format(title, f"{ratio:.2f}x", f"at least {least}x", verdict))
    slowest = max(ours.median("compile_s") for _, ours, _, _ in ratios)
    verdict = "met" if slowest < MAX_COMPILE_SECONDS else "MISSED"
    limit = f"under {MAX_COMPILE_SECONDS} s"
    print(row.format("slowest to schedule and compile", f"{slowest:.2f} s", limit, verdict))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["demo", "bench"])
    parser.add_argument("--rounds", type=int, choices=range(1, 101), metavar="N")
    options = parser.parse_args()
    is_demo = options.mode == "demo"

    small, large = Workload("mm_relu", 128, 128, 128), Workload("matmul", 1000, 777, 513)
    plain = Contender(small, "plain loops")
    tutorial = Contender(small, "tutorial schedule", "tutorial")
    tuned = Contender(small, "tuned schedule", "tuned")
    numpy = Contender(small, "NumPy", is_numpy=True)
    tables = [[plain, tutorial, tuned, numpy]]
    ratios = [
        ("mm_relu, tutorial over plain loops", tutorial, plain, 3.5),
        ("mm_relu, tuned over NumPy", tuned, numpy, 1.0),
    ]
    if not is_demo:
        dynamic = Contender(small, "tuned, any size", "tuned", is_dynamic=True)
        tables[0].append(dynamic)
        ratios.append(("mm_relu, any size over static sizes", dynamic, tuned, 0.85))
    for threads in [] if is_demo else [1, 2]:
        peer = Contender(large, "NumPy", threads=threads, is_numpy=True)
        ours = Contender(large, "tuned schedule", "tuned", threads)
        tables.append([peer, ours])
        ratios.append((f"matmul, tuned over NumPy, {threads} thread(s)", ours, peer, 0.9))

    race([entry for table in tables for entry in table], options.rounds or (2 if is_demo else 7))
    print(f"{describe_cpu()}; {numpy.library}")
    print(f"Every result matches NumPy to {TOLERANCE:g}.")
    for table in tables:
        print_table(table)
    if not is_demo:
        print_targets(ratios)
        shapes.report(TIR_RUN.parent, EXAMPLES)
        calls.report()
        primitives.report()


if __name__ == "__main__":
    main()
