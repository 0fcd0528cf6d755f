"""The last round of measurements. Some trials are lucky, so none of their times counts here."""

import math
from collections.abc import Callable, Sequence

from .. import _core
from . import quiet
from .jobs import Job, Outcome, TimingOptions
from .runner import Runner
from .search import compare
from .spaces import Candidate
from .tasks import Task, get_values

TOP_K = 6
SELECTION = TimingOptions(seconds=0.6, least=5, most=60)
CONFIRMATION = TimingOptions(seconds=0.6, least=12, most=100, is_fresh=True)
# A winner takes at most this share of the default's time, and wins so many rounds that an equal
# would do so only by this chance.
_MARGIN, _CHANCE = 0.985, 0.005
# A neighbour on the core changes which schedule is best, and may stay for seconds. So timing waits
# for rounds in which the default is this near to its best, for so long for each trial that it had.
_QUIET, _WAIT_PER_TRIAL, _MAX_WAIT = 1.1, 0.02, 10.0


def get_max_wait(task: Task) -> float:
    return min(_WAIT_PER_TRIAL * len(task.search.trials), _MAX_WAIT)


def _wait_for_quiet(timing: TimingOptions, task: Task) -> TimingOptions:
    """With several kinds of hardware, the default's best is not known in advance."""
    if len(task.settings) != 1 or not task.default_bests:
        return timing
    best = sorted(task.default_bests)[len(task.default_bests) // 20]
    return timing._replace(quiet_seconds=_QUIET * best, max_wait=get_max_wait(task))


def _judge(seconds: Sequence[float], default_seconds: Sequence[float]) -> float:
    """A time over the default's: in a typical round or in the fastest, whichever is worse."""
    fastest = len(seconds) // 20
    best = sorted(seconds)[fastest] / sorted(default_seconds)[fastest]
    return max(compare(seconds, default_seconds), best)


def is_faster(seconds: Sequence[float], default_seconds: Sequence[float]) -> bool:
    rounds = len(seconds)
    wins = sum(own < default for own, default in zip(seconds, default_seconds, strict=True))
    chance: float = sum(math.comb(rounds, more) for more in range(wins, rounds + 1)) / 2**rounds
    return chance <= _CHANCE and _judge(seconds, default_seconds) <= _MARGIN


def _get_shortlist(task: Task) -> list[Candidate]:
    """The stored results, and the best trials."""
    entries = [(get_values(each), each.trace) for each in task.results.values() if each.trace]
    entries += [(trial.values, trial.trace) for trial in task.search.get_best(TOP_K)]
    unique = {trace: values for values, trace in entries}
    restored = (task.space.restore(values, trace) for trace, values in unique.items())
    return [candidate for candidate in restored if candidate]


def start(
    task: Task, runner: Runner, timeout: float | None, keep: Callable[[Task, _core.Record], None]
) -> None:
    """Select the best of the shortlist, then time it with the default. `keep` gets the result."""
    with quiet.computing():
        shortlist = _get_shortlist(task)

    def submit(
        candidates: list[Candidate], timing: TimingOptions, then: Callable[[Outcome], None]
    ) -> None:
        modules = [each.schedule.save() for each in candidates]
        timing = _wait_for_quiet(timing, task) if candidates else timing
        runner.submit(Job(task.workload, timing, modules, timeout), then)

    def end_selection(outcome: Outcome) -> None:
        ratios = [
            math.inf if isinstance(seconds, str) else _judge(seconds, outcome.default_seconds)
            for seconds in outcome.seconds
        ]
        best = [shortlist[ratios.index(min(ratios))]] if min(ratios, default=1) < 1 else []
        if outcome.error:
            task.failures.append(outcome.error)
        elif best or not outcome.default_seconds:
            submit(best, CONFIRMATION, lambda confirmation: end_confirmation(confirmation, best))
        else:
            end_confirmation(outcome, [])

    def end_confirmation(outcome: Outcome, best: list[Candidate]) -> None:
        seconds = outcome.seconds[0] if best and not outcome.error else []
        if outcome.error or isinstance(seconds, str):
            task.failures.append(outcome.error or str(seconds))
        elif best and is_faster(seconds, outcome.default_seconds):
            keep(task, task.make_record(outcome, best[0].values, best[0].trace, is_result=True))
        else:
            keep(task, task.make_record(outcome, {}, "", is_result=True))

    submit(shortlist, SELECTION if shortlist else SELECTION._replace(seconds=0.05), end_selection)
