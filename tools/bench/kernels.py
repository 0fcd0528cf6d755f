"""Races the default schedules against the peers: `tools/dev bench`."""

import argparse
import importlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import linalg_text
import numpy as np
from charts import draw_charts
from host import ROOT, SETTLE_SECONDS, TIR_RUN, call, describe_cpu, get_environment, get_lanes
from results import OURS, OURS_DYNAMIC, Result, Timing, print_table, print_targets
from workloads import MATMUL, Workload, get_workloads

# The error that a result may have, as a share of its largest element.
TOLERANCE = 1e-5
Report = dict[str, Any]


class Peer:
    """A process that runs peers.py."""

    def __init__(self, name: str, threads: int, result: Path) -> None:
        self.name = name
        script = Path(__file__).with_name("peers.py")
        self.process = subprocess.Popen(
            [sys.executable, script, name, str(threads), result],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=get_environment(),
        )

    def measure(self, workload: Workload) -> Report | None:
        assert self.process.stdin and self.process.stdout
        print(workload.name, file=self.process.stdin, flush=True)
        line = self.process.stdout.readline() or sys.exit(f"{self.name} failed on {workload.name}")
        time.sleep(SETTLE_SECONDS)
        report: Report | None = json.loads(line)
        return report


class Race:
    def __init__(self, folder: Path, threads: int, options: argparse.Namespace) -> None:
        self.folder, self.threads, self.options = folder, threads, options
        self.output = folder / "result.npy"
        self.peers = [Peer(name, threads, self.output) for name in options.peers.split(",") if name]
        self.libraries: dict[str, str] = {}

    def run_ours(self, program: str, *flags: str | Path) -> Report:
        (path := self.folder / "program.mlir").write_text(program)
        common = ["--bench", "--json", f"--threads={self.threads}", f"--cpu={self.options.cpu}"]
        report: Report = json.loads(call([TIR_RUN, path, *common, *flags]))
        return report

    def measure_peak(self, workload: Workload) -> float:
        """The rate of bare multiply-adds, or of a stream of as many bytes as `workload` moves."""
        if workload.moved_bytes:
            report = self.run_ours(linalg_text.copy(int(workload.moved_bytes) // 8))
            return float(workload.moved_bytes / report["min_s"])
        lanes, sums, steps = get_lanes(self.options.cpu), 12, 500_000
        report = self.run_ours(linalg_text.peak(lanes, sums, steps, self.threads))
        return float(2 * lanes * sums * steps * self.threads / report["min_s"])

    def check(self, who: str, workload: Workload, expected: Any) -> None:
        error = np.abs(np.load(self.output) - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:
            sys.exit(f"{workload.name}, {who}: wrong result (relative error {error:.3g})")
        self.output.unlink()

    def save_inputs(self, workload: Workload) -> tuple[list[str | Path], Any]:
        """Returns the flags that pass them, and the right result."""
        torch = importlib.import_module("torch")
        inputs = workload.inputs()
        expected = workload.torch(torch, *(torch.from_numpy(x).double() for x in inputs)).numpy()
        flags: list[str | Path] = []
        for position, array in enumerate(inputs):
            np.save(path := self.folder / f"input{position}.npy", array)
            flags += ["--input", path]
        return flags, expected

    def run(self, workload: Workload) -> Result:
        """The contenders take turns, so that noise falls on all alike."""
        flags, expected = self.save_inputs(workload)
        ours = {OURS: workload.program} | (
            {OURS_DYNAMIC: workload.dynamic} if workload.family == MATMUL else {}
        )

        reports = defaultdict(list)
        for turn in range(self.options.rounds):
            for who, program in ours.items():
                reports[who].append(self.run_ours(program, *flags, "--output", self.output))
                self.check(who, workload, expected)
            for peer in self.peers:
                # Plain loops are too far behind for noise to matter.
                if report := (turn == 0 or peer.name != "mlir") and peer.measure(workload):
                    reports[peer.name].append(report)
                    self.libraries[peer.name] = report["library"]
                    if turn == 0:
                        self.check(peer.name, workload, expected)
        timings = {who: summarize(each) for who, each in reports.items()}
        return Result(
            workload.name,
            workload.family,
            self.threads,
            workload.flops,
            workload.moved_bytes,
            timings,
        )


def summarize(reports: list[Report]) -> Timing:
    return Timing(
        min(report["min_s"] for report in reports),
        statistics.median(report["median_s"] for report in reports),
        statistics.median(report.get("compile_s", 0) for report in reports),
    )


def measure_growth(race: Race) -> dict[int, float]:
    """The time to compile a function, by its number of ops."""
    return {
        ops: min(race.run_ours(linalg_text.chain(ops, (64, 64)))["compile_s"] for _ in range(3))
        for ops in (100, 1000)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default="numpy,torch,mlir", help="also: iree, tvm")
    parser.add_argument("--only", default="", help="a pattern for the names of the workloads")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 101), metavar="N")
    parser.add_argument("--cpu", default="native", help="what our code is compiled for")
    parser.add_argument("--output", type=Path, default=ROOT / "build", help="a folder")
    options = parser.parse_args()
    workloads = [workload for workload in get_workloads() if re.search(options.only, workload.name)]
    if not workloads:
        parser.error("no workload has such a name")

    results: list[Result] = []
    libraries: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        for threads in options.threads:
            race, peak = Race(Path(folder), threads, options), 0.0
            for workload in workloads:
                print(f"{workload.name}, {threads} thread(s)", file=sys.stderr)
                results.append(race.run(workload))
                results[-1].peak = race.measure_peak(workload)
                peak = max(peak, results[-1].peak * (not workload.moved_bytes))
            for result in results[-len(workloads) :]:
                result.peak = result.peak if result.moved_bytes else peak
            libraries |= race.libraries
        growth = measure_growth(race)

    machine = f"{describe_cpu()}; {'; '.join(libraries.values())}"
    print(f"{machine}\nEvery result matches PyTorch in double precision, to {TOLERANCE:g}.")
    print_table(results)
    print_targets(results, growth)
    record = {"machine": machine, "compile_s": growth, "results": [asdict(r) for r in results]}
    (options.output / "bench.json").write_text(json.dumps(record) + "\n")
    charts = draw_charts(results)
    for name, chart in charts.items():
        (options.output / name).write_text(chart)
    print(f"\nWrote bench.json, {' and '.join(charts)} in {options.output}")


if __name__ == "__main__":
    main()
