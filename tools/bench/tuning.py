"""Tunes the workloads, and times the result against the default rules: `tools/dev bench tuning`.

The race is run by tir-run, and uses none of the tuner's own times.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from host import SETTLE_SECONDS, TIR_RUN, call, describe_cpu, get_environment
from kernels import Race, Report
from workloads import Workload, get_workloads

TARGET = 1.05
DEFAULT, TUNED, TVM = "default", "tuned", "MetaSchedule"
WORKLOADS_FOR_TVM = ["matmul 512x512x512", "conv 128>128 28x28 3x3/1"]


@dataclass
class Result:
    workload: Workload
    searches: dict[str, Report]
    rounds: dict[str, list[Report]]
    # Whether the search ended with the default, so that both are the same code.
    keeps_default: bool

    def get_best(self, who: str) -> float:
        return float(min(report["min_s"] for report in self.rounds[who]))

    def get_gain(self, who: str = TUNED) -> float:
        """Equal code differs only by noise, which counts neither for tuning nor against it."""
        is_same = who == TUNED and self.keeps_default
        return 1.0 if is_same else self.get_best(DEFAULT) / self.get_best(who)

    def get_typical_gain(self, who: str = TUNED) -> float:
        """By the median times, round by round."""
        pairs = zip(self.rounds[DEFAULT], self.rounds[who], strict=True)
        gain = statistics.median(default["median_s"] / own["median_s"] for default, own in pairs)
        return 1.0 if who == TUNED and self.keeps_default else float(gain)


def start_tvm(race: Race, workload: Workload, seconds: float) -> "subprocess.Popen[str]":
    script = Path(__file__).with_name("metaschedule.py")
    return subprocess.Popen(
        [sys.executable, script, workload.name, str(race.threads), str(seconds), race.output],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=get_environment(),
    )


def ask(peer: "subprocess.Popen[str]", question: str = "") -> Report:
    assert peer.stdin and peer.stdout
    print(question, end="", file=peer.stdin, flush=True)
    report: Report = json.loads(peer.stdout.readline() or sys.exit("MetaSchedule failed"))
    time.sleep(SETTLE_SECONDS)
    return report


def run(race: Race, workload: Workload, options: argparse.Namespace) -> Result:
    (program := race.folder / "tuned.mlir").write_text(workload.program)
    database = f"--tuning-db={options.tuning_db or race.folder / 'tuning.jsonl'}"
    command: list[str | Path] = [TIR_RUN.with_name("tir-tune"), program, database, "--json"]
    search = json.loads(call([*command, f"--trials={options.trials}", f"--threads={race.threads}"]))
    keeps_default = all(each["tuned_s"] == each["default_s"] for each in search["kernels"])
    result = Result(workload, {TUNED: search}, defaultdict(list), keeps_default)

    flags, expected = race.save_inputs(workload)
    peer = None
    if options.tvm and workload.name in WORKLOADS_FOR_TVM:
        peer = start_tvm(race, workload, search["tune_s"])
        result.searches[TVM] = ask(peer)
        race.check(TVM, workload, expected)
    # Of equal code, only the result needs checking.
    for _ in range(1 if keeps_default and not peer else options.rounds):
        for who, more in {DEFAULT: [], TUNED: [database]}.items():
            report = race.run_ours(workload.program, *flags, *more, "--output", race.output)
            result.rounds[who].append(report)
            race.check(who, workload, expected)
        if peer:
            result.rounds[TVM].append(ask(peer, "\n"))
    if peer:
        peer.communicate()
    return result


def format_row(result: Result, who: str) -> str:
    search, is_same = result.searches[who], who == TUNED and result.keeps_default
    cells = [
        result.workload.name + (f", TVM {search['version']} {TVM}" if who == TVM else ""),
        f"{result.get_best(DEFAULT) * 1e6:,.1f} us",
        "the same" if is_same else f"{result.get_best(who) * 1e6:,.1f} us",
        f"{result.get_gain(who):.2f}x ({result.get_typical_gain(who):.2f}x)",
        str(search["trials"]),
        f"{search['tune_s']:.0f} s",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the workloads")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 101), metavar="N")
    parser.add_argument("--tuning-db", help="keep the records there, and go on from those it has")
    parser.add_argument(
        "--tvm", action="store_true", help="give MetaSchedule as long, on two workloads"
    )
    parser.set_defaults(peers="", cpu="native")
    options = parser.parse_args()
    workloads = [workload for workload in get_workloads() if re.search(options.only, workload.name)]
    if not workloads:
        parser.error("no workload has such a name")

    print(f"{describe_cpu()}; {options.threads} thread(s)\n")
    print("| Workload | Default | Tuned | Speed-up | Trials | Search |\n|---|---|---|---|---|---|")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        race = Race(Path(folder), options.threads, options)
        for workload in workloads:
            results.append(result := run(race, workload, options))
            print(*(format_row(result, who) for who in result.searches), sep="\n", flush=True)
    gains = [result.get_gain() for result in results]
    typical = [result.get_typical_gain() for result in results]
    mean = statistics.geometric_mean(gains)
    print(
        f"\nGeometric mean: {mean:.3f}x, against {TARGET}x: {'met' if mean >= TARGET else 'MISSED'}"
    )
    print(f"Least: {min(gains):.2f}x, against 1x: {'met' if min(gains) >= 1 else 'MISSED'}")
    print(
        f"By medians: {statistics.geometric_mean(typical):.3f}x, and at least {min(typical):.2f}x"
    )


if __name__ == "__main__":
    main()
