"""Deciding a search. Among many trials some are lucky, so none of their times counts here."""

import math
from collections.abc import Callable, Sequence

from .. import _core
from . import quiet
from .jobs import Effort, Job, Outcome
from .runner import Runner
from .search import compare
from .spaces import Candidate
from .tasks import Task, get_values

FINALISTS = 6
HEAT = Effort(seconds=0.6, least=5, most=60)
DUEL = Effort(seconds=0.6, least=12, most=100, is_fresh=True)
# A winner takes at most this share of the default's time, and wins so many rounds that an equal
# would do so only by this chance.
_MARGIN, _CHANCE = 0.985, 0.005
# A neighbour on the core changes which schedule is best, and may stay for seconds. So a race waits
# for rounds in which the default is this near to its best, for so long for each trial that it had.
_CALM, _PATIENCE, _MOST_PATIENCE = 1.1, 0.02, 10.0


def get_patience(task: Task) -> float:
    return min(_PATIENCE * len(task.search.trials), _MOST_PATIENCE)


def _wait_for_calm(effort: Effort, task: Task) -> Effort:
    """With several kinds of hardware, the default's best is not known in advance."""
    if len(task.settings) != 1 or not task.default_bests:
        return effort
    best = sorted(task.default_bests)[len(task.default_bests) // 20]
    return effort._replace(calm=_CALM * best, patience=get_patience(task))


def _judge(seconds: Sequence[float], default_seconds: Sequence[float]) -> float:
    """A time over the default's: in a typical round or in the calmest, whichever is worse."""
    calmest = len(seconds) // 20
    calm = sorted(seconds)[calmest] / sorted(default_seconds)[calmest]
    return max(compare(seconds, default_seconds), calm)


def is_faster(seconds: Sequence[float], default_seconds: Sequence[float]) -> bool:
    rounds = len(seconds)
    wins = sum(own < default for own, default in zip(seconds, default_seconds, strict=True))
    chance: float = sum(math.comb(rounds, more) for more in range(wins, rounds + 1)) / 2**rounds
    return chance <= _CHANCE and _judge(seconds, default_seconds) <= _MARGIN


def _get_finalists(task: Task) -> list[Candidate]:
    """The results that stand defend their places."""
    entries = [(get_values(each), each.trace) for each in task.results.values() if each.trace]
    entries += [(trial.values, trial.trace) for trial in task.search.get_best(FINALISTS)]
    unique = {trace: values for values, trace in entries}
    restored = (task.space.restore(values, trace) for trace, values in unique.items())
    return [candidate for candidate in restored if candidate]


def start(
    task: Task, runner: Runner, timeout: float | None, keep: Callable[[Task, _core.Record], None]
) -> None:
    """A heat picks one finalist, which then meets the default alone. `keep` gets the result."""
    with quiet.computing():
        finalists = _get_finalists(task)

    def submit(entrants: list[Candidate], effort: Effort, then: Callable[[Outcome], None]) -> None:
        modules = [each.schedule.save() for each in entrants]
        effort = _wait_for_calm(effort, task) if entrants else effort
        runner.submit(Job(task.work, effort, modules, timeout), then)

    def end_heat(outcome: Outcome) -> None:
        ratios = [
            math.inf if isinstance(seconds, str) else _judge(seconds, outcome.default_seconds)
            for seconds in outcome.seconds
        ]
        best = [finalists[ratios.index(min(ratios))]] if min(ratios, default=1) < 1 else []
        if outcome.error:
            task.failures.append(outcome.error)
        elif best or not outcome.default_seconds:
            submit(best, DUEL, lambda duel: end_duel(duel, best))
        else:
            end_duel(outcome, [])

    def end_duel(outcome: Outcome, best: list[Candidate]) -> None:
        seconds = outcome.seconds[0] if best and not outcome.error else []
        if outcome.error or isinstance(seconds, str):
            task.failures.append(outcome.error or str(seconds))
        elif best and is_faster(seconds, outcome.default_seconds):
            keep(task, task.make_record(outcome, best[0].values, best[0].trace, is_result=True))
        else:
            keep(task, task.make_record(outcome, {}, "", is_result=True))

    submit(finalists, HEAT if finalists else HEAT._replace(seconds=0.05), end_heat)
