"""Which schedule to measure next."""

import contextlib
import math
import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..error import ScheduleError
from .model import Model
from .spaces import Candidate, Knob, Space, Value, Values

# Of a random space, so many are drawn before any is chosen.
_FIRST_DRAWS = 12
_PARENTS, _MUTANTS = 6, 96
# The share of trials that the model has no say in.
_BLIND = 0.1
# The model takes the best trials, and treats all that are this far behind the best as alike.
_MOST_KNOWN, _FAR_BEHIND = 256, math.log(1.6)
# A space has run out when so many candidates in a row are refused, or known already.
_PATIENCE = 60


def compare(seconds: Sequence[float], default_seconds: Sequence[float]) -> float:
    """A time over the default's, round by round. Infinite if there is none."""
    ratios = [own / default for own, default in zip(seconds, default_seconds, strict=True)]
    return statistics.median(ratios) if ratios else math.inf


@dataclass(frozen=True)
class Trial:
    values: Values
    trace: str
    # Its time over the default's.
    ratio: float


def _identify(values: Values) -> frozenset[tuple[str, Value]]:
    return frozenset(values.items())


class Search:
    """Mutates the best schedules so far, and takes the mutant that the model favours."""

    def __init__(self, space: Space, generator: random.Random) -> None:
        self.space, self._random = space, generator
        self.trials: list[Trial] = []
        self._traces: set[str] = set()
        self._tried: set[frozenset[tuple[str, Value]]] = set()
        self._knobs: dict[str, dict[str, Knob]] = {}
        if not space.is_random:
            self._keep(space.first)

    def add(self, trial: Trial) -> bool:
        """Returns whether it is new."""
        if is_new := all(trial.trace != other.trace for other in self.trials):
            self.trials.append(trial)
        self._traces.add(trial.trace)
        self._tried.add(_identify(trial.values))
        return is_new

    def _keep(self, candidate: Candidate) -> None:
        self._traces.add(candidate.trace)
        self._tried.add(_identify(candidate.values))
        self._knobs[candidate.trace] = dict(candidate.knobs)

    def _fit(self) -> tuple[Model, list[Trial]]:
        """Also returns the trials that have a time, the most promising first."""
        first = self.space.first
        known = self.trials + [Trial(first.values, first.trace, 1.0)] * (not self.space.is_random)
        known = sorted(known, key=lambda trial: trial.ratio)[:_MOST_KNOWN]
        worst = math.log(min(known[0].ratio, 1e6)) + _FAR_BEHIND
        # What is slow must still be told apart, while nothing is fast.
        worst = max(worst, math.log(min(known[len(known) // 2].ratio, 1e6)))
        scores = [min(math.log(trial.ratio), worst) for trial in known]
        model = Model([trial.values for trial in known], scores)
        # One lucky time counts for less than good times all around it.
        merit = model.predict([trial.values for trial in known])[0] + scores
        return model, [known[i] for i in merit.argsort() if math.isfinite(known[i].ratio)]

    def get_best(self, count: int) -> list[Trial]:
        """Those that seemed faster than the default."""
        return [trial for trial in self._fit()[1] if trial.ratio < 1][:count] if self.trials else []

    def _get_knobs(self, trial: Trial) -> dict[str, Knob]:
        if trial.trace not in self._knobs:
            self._knobs[trial.trace] = {}
            with contextlib.suppress(ScheduleError):
                self._knobs[trial.trace] = dict(self.space.build(trial.values).knobs)
        return self._knobs[trial.trace]

    def _mutate(self, knobs: dict[str, Knob]) -> tuple[Values, Values]:
        """The values to ask for, and a guess at those that all knobs will then have."""
        names = [name for name, knob in knobs.items() if knob.others]
        count = min(len(names), self._random.choice([1, 1, 1, 2, 2, 3, 4]))
        changed = self._random.sample(names, count)
        # A later knob may have suited only the old value. It then goes back to its default.
        forgets = 0.0 if self.space.is_random else self._random.choice([0.0, 0.0, 0.3, 1.0])
        values, guess = {}, {}
        is_after = False
        for name, knob in knobs.items():
            if name in changed:
                values[name], is_after = self._random.choice(knob.others), True
            elif not is_after or self._random.random() >= forgets:
                values[name] = knob.value
            guess[name] = values.get(name) or self.space.first.knobs.get(name, knob).value
        return values, guess

    def _suggest(self) -> Iterator[Values]:
        is_blind = self._random.random() < _BLIND
        if self.space.is_random and (is_blind or len(self._traces) < _FIRST_DRAWS):
            yield from [{}] * (_PATIENCE // 2)
        if self.space.is_random and not self.trials:
            yield from [{}] * _PATIENCE
            return
        model, ranked = self._fit()
        # The second time, all trials are parents: the best may have no new neighbour.
        for parents in (ranked[:_PARENTS], ranked):
            mutants = [
                self._mutate(self._get_knobs(self._random.choice(parents)))
                for _ in range(_MUTANTS if parents else 0)
            ]
            mutants = [each for each in mutants if _identify(each[0]) not in self._tried]
            if not is_blind:
                score, doubt = model.predict([guess for _, guess in mutants])
                hope = score - doubt * self._random.choice([0.3, 1.0, 2.0])
                mutants = [mutants[i] for i in hope.argsort()]
            yield from (values for values, _ in mutants[: _PATIENCE // 2])
        yield from [{}] * (_PATIENCE if self.space.is_random else 0)

    def propose(self) -> Candidate | None:
        """A schedule that has not been proposed before. None if it finds none."""
        for values in self._suggest():
            if values and _identify(values) in self._tried:
                continue
            self._tried.add(_identify(values))
            try:
                candidate = self.space.build(values, self._random.getrandbits(63))
            except ScheduleError:
                continue
            if candidate.trace not in self._traces:
                self._keep(candidate)
                return candidate
        return None
