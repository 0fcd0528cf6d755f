"""Showing a search: the bar while it runs, and the table and the plot at its end."""

import collections
import contextlib
import io
import itertools
import math
import os
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .. import _display
from .._files import is_same_file, write_whole
from .search import compare
from .tuner import Tuner
from .workloads import describe_buffers

_MOST_PLOTTED = 6


@dataclass(frozen=True)
class Row:
    """One kernel on one kind of hardware. The times are those of one call, in the last round."""

    name: str
    kernel: str
    buffers: str
    hardware: str
    threads: int
    calls: int
    trials: int
    default_s: float
    tuned_s: float


def format_seconds(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.{2 if seconds * scale < 100 else 1}f} {unit}"


@contextlib.contextmanager
def show_progress(is_wanted: bool) -> Iterator[Callable[[Tuner], None]]:
    if not (is_wanted and _display.is_watched()):
        yield lambda tuner: None
        return
    form = "tuning {percentage:3.0f}%|{bar}| {elapsed}  {desc}"
    with _display.open_bar(form) as bar:

        def update(tuner: Tuner) -> None:
            timed = [task for task in tuner.tasks if not math.isnan(task.default_seconds)]
            best = format_seconds(sum(task.seconds for task in timed))
            default = format_seconds(sum(task.calls * task.default_seconds for task in timed))
            text = tuner.phase or f"{tuner.trials} trials, best {best}, default {default}"
            budget = tuner.budget
            bar.n = min(
                max(tuner.trials / max(budget.trials, 1), tuner.elapsed / budget.seconds), 1
            )
            bar.set_description_str(text)

        yield update


def get_rows(tuner: Tuner) -> list[Row]:
    """By hardware, and then the costliest first."""
    assert tuner.first
    rows = []
    for task in tuner.tasks:
        for setting in [] if task.error else sorted(task.results) or [tuner.first.setting]:
            default, ratio = task.default_seconds, 1.0
            if (result := task.results.get(setting)) and result.sizes == list(task.sizes):
                default = statistics.median(result.default_seconds)
                ratio = compare(result.seconds, result.default_seconds)
            kernel = (
                task.name,
                task.key,
                describe_buffers(task.workload),
                setting.hardware,
                setting.threads,
            )
            rows.append(Row(*kernel, task.calls, len(task.search.trials), default, default * ratio))
    return sorted(rows, key=lambda row: (row.hardware, row.threads, -row.calls * row.default_s))


def _format_rows(rows: Sequence[Row]) -> list[str]:
    def compare_times(default: float, tuned: float) -> list[str]:
        return [format_seconds(default), format_seconds(tuned), f"{default / tuned:.2f}x"]

    cells = [["kernel", "calls", "trials", "default", "tuned", "speed-up", "buffers"]]
    for row in rows:
        name = row.name if row.name.isprintable() else repr(row.name)
        times = compare_times(row.default_s, row.tuned_s)
        cells.append([name, str(row.calls), str(row.trials), *times, row.buffers])
    if len(rows) > 1 or rows[0].calls > 1:
        counts = sum(row.calls for row in rows), sum(row.trials for row in rows)
        default = sum(row.calls * row.default_s for row in rows)
        tuned = sum(row.calls * row.tuned_s for row in rows)
        cells.append(["all calls", *map(str, counts), *compare_times(default, tuned), ""])
    if not any(row.buffers for row in rows):
        cells[0][-1] = ""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            [line[0].ljust(widths[0]), *map(str.rjust, line[1:-1], widths[1:-1]), line[-1]]
        ).rstrip()
        for line in cells
    ]


def format_table(tuner: Tuner) -> str:
    lines = []
    groups = itertools.groupby(get_rows(tuner), lambda row: (row.hardware, row.threads))
    for (hardware, threads), rows in groups:
        lines += [f"{hardware}; {threads} thread(s)", *_format_rows(list(rows))]
    for task in tuner.tasks:
        if task.error:
            lines.append(f"{task.name} keeps its default, which cannot be timed: {task.error}")
        for cause, count in collections.Counter(task.failures).most_common(3):
            lines.append(f"{count} candidate(s) of {task.name} failed: {cause.splitlines()[0]}")
    return "\n".join(lines) or "There is no kernel to tune: no block is left to the rules."


def check_plot(path: str | os.PathLike[str], inputs: Iterable[str]) -> None:
    """Raise now what `plot` would raise after the search, or if it would replace an input."""
    for other in inputs:
        if is_same_file(path, other):
            raise ValueError(f"the plot would replace '{other}'")
    try:
        from matplotlib.backend_bases import FigureCanvasBase
    except ImportError as error:
        raise ImportError('a plot needs matplotlib: pip install "tir-mlir[plot]"') from error
    if os.path.splitext(path)[1][1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"the plot's name must end like .png, .svg or .pdf, and is {path}")
    if not os.access(os.path.dirname(path) or ".", os.W_OK):
        raise ValueError(f"the plot cannot be written to {path}")


def plot(tuner: Tuner, path: str | os.PathLike[str]) -> None:
    """The trials of the costliest kernels, in order."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    tasks = sorted((x for x in tuner.tasks if x.search.trials), key=lambda task: -task.seconds)
    for task in tasks[:_MOST_PLOTTED]:
        speeds = [1 / trial.ratio for trial in task.search.trials]
        numbers = range(1, len(speeds) + 1)
        # A dollar sign would start a formula.
        label = task.name.replace("$", r"\$").lstrip("_")
        (line,) = axes.step(
            numbers, [*itertools.accumulate(speeds, max)], where="post", label=label
        )
        axes.scatter(numbers, speeds, s=9, color=line.get_color(), alpha=0.45)
    axes.axhline(1, color="gray", linestyle="--", label="default")
    axes.set(
        xlabel="trial", ylabel="speed over the default", title="Each trial, and the best so far"
    )
    axes.legend(loc="lower right")
    image = io.BytesIO()
    figure.savefig(image, format=os.path.splitext(path)[1][1:].lower())
    write_whole(path, image.getvalue())
