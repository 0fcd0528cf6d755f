"""What a race found, as tables."""

from dataclasses import dataclass
from statistics import geometric_mean

from workloads import DYNAMIC_SHARE, Family

OURS, OURS_DYNAMIC = "tir", "tir, dynamic"
MAX_COMPILE_SECONDS = 0.5


@dataclass
class Timing:
    min_s: float
    median_s: float
    compile_s: float


@dataclass
class Result:
    name: str
    family: Family
    threads: int
    flops: float
    moved_bytes: float
    timings: dict[str, Timing]
    # In flops or bytes a second.
    peak: float = 0

    @property
    def best_peer(self) -> str:
        peers = self.timings.keys() - {OURS, OURS_DYNAMIC}
        return min(peers, key=lambda who: self.timings[who].min_s, default=OURS)

    def speed_over(self, other: str, who: str = OURS) -> float:
        return self.timings[other].min_s / self.timings[who].min_s

    @property
    def ratio(self) -> float:
        return self.speed_over(self.best_peer)


def print_rows(rows: list[list[str]]) -> None:
    """As a Markdown table, so that it can go into the manual."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")


def print_table(results: list[Result]) -> None:
    head = [
        "Time",
        "Spread",
        "Rate",
        "Of peak",
        "Best peer",
        "Ratio",
        "Dynamic",
        "Stock",
        "Compile",
    ]
    for threads in sorted({result.threads for result in results}):
        rows = [[f"{threads} thread(s)", *head]]
        for result in (result for result in results if result.threads == threads):
            ours, timings = result.timings[OURS], result.timings
            rate = (result.moved_bytes or result.flops) / ours.min_s
            rows.append(
                [
                    result.name,
                    f"{ours.min_s * 1e6:,.1f} us",
                    f"{ours.median_s / ours.min_s - 1:.0%}",
                    f"{rate / 1e9:.1f} {'GB/s' if result.moved_bytes else 'GFLOP/s'}",
                    f"{rate / result.peak:.0%}",
                    result.best_peer,
                    f"{result.ratio:.2f}x",
                    f"{result.speed_over(OURS, OURS_DYNAMIC):.2f}x"
                    if OURS_DYNAMIC in timings
                    else "",
                    f"{result.speed_over('mlir'):.1f}x" if "mlir" in timings else "",
                    f"{ours.compile_s:.2f} s",
                ]
            )
        print_rows(rows)


def print_targets(results: list[Result], growth: dict[int, float]) -> None:
    counts = sorted({result.threads for result in results})
    rows = [["Ours over the best peer", "Target", *(f"{count} thread(s)" for count in counts)]]

    def add(title: str, target: float, values: list[float]) -> None:
        cells = [f"{value:.2f}x{'' if value >= target else ' MISSED'}" for value in values]
        rows.append([title, f"{target}x", *cells])

    for family in dict.fromkeys(result.family for result in results):
        groups = [[r for r in results if (r.family, r.threads) == (family, n)] for n in counts]
        ratios = [[result.ratio for result in group] for group in groups]
        if family.mean:
            add(f"{family.name}: geometric mean", family.mean, [*map(geometric_mean, ratios)])
        if family.least:
            add(f"{family.name}: least", family.least, [*map(min, ratios)])
        if OURS_DYNAMIC in groups[0][0].timings:
            shares = [min(r.speed_over(OURS, OURS_DYNAMIC) for r in group) for group in groups]
            add(f"{family.name}, dynamic over static sizes: least", DYNAMIC_SHARE, shares)
    print_rows(rows)

    slowest = max(timing.compile_s for result in results for timing in result.timings.values())
    verdict = "" if slowest < MAX_COMPILE_SECONDS else ": MISSED"
    print(f"\nSlowest to compile: {slowest:.2f} s, against {MAX_COMPILE_SECONDS} s{verdict}")
    (few, short), (many, long) = growth.items()
    print(f"A function of {few} ops: {short:.2f} s; of {many}: {long:.2f} s, {long / short:.1f}x")
