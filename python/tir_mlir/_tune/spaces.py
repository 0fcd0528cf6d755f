"""The schedules to choose from: those of the rules, or those of a user's function."""

import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .. import _core
from ..error import ScheduleError
from ..ir._module import IRModule
from ..tir.schedule import BlockRV, ExprRV, LoopRV, Schedule
from .jobs import Traits

# One number, or the factors of a tile.
Value = tuple[int, ...]
Values = Mapping[str, Value]
ScheduleFunction = Callable[[Schedule], object]

# So many draws in a row are refused before a function is given up on.
_DRAWS = 200


class Knob(NamedTuple):
    value: Value
    others: Sequence[Value]


@dataclass(frozen=True)
class Candidate:
    # In the order in which they were chosen.
    knobs: Mapping[str, Knob]
    trace: str
    schedule: _core.Schedule

    @property
    def values(self) -> dict[str, Value]:
        return {name: knob.value for name, knob in self.knobs.items()}


class Space:
    """The schedules of `function` in `module`."""

    # Whether a knob that is given no value is drawn at random.
    is_random = False
    # What the search starts from.
    first: Candidate

    def __init__(self, module: bytes, function: str) -> None:
        self._base, self._function = _core.Schedule(module), function

    @property
    def name(self) -> str:
        """Trials under another name were of other rules, or of another function."""
        return hashlib.sha256(repr((self.first.trace, self.first.knobs)).encode()).hexdigest()[:16]

    def build(self, values: Values, seed: int = 0) -> Candidate:
        """Raises ScheduleError if a step is refused."""
        raise NotImplementedError

    def restore(self, values: Values, trace: str) -> Candidate | None:
        """The candidate of a record, which may come from another space."""
        try:
            if (candidate := self.build(values)).trace == trace:
                return candidate
        except ScheduleError:
            pass
        schedule = self._base.copy()
        try:
            _core.replay_record(schedule, self._function, trace)
        except ScheduleError:
            return None
        return Candidate({}, trace, schedule)

    def _finish(self, knobs: Mapping[str, Knob], schedule: _core.Schedule) -> Candidate:
        return Candidate(knobs, _core.print_for_record(schedule, self._function), schedule)


class RuleSpace(Space):
    def __init__(self, module: bytes, function: str, traits: Traits) -> None:
        super().__init__(module, function)
        self._traits = traits
        self.first = self.build({})

    def build(self, values: Values, seed: int = 0) -> Candidate:
        schedule = self._base.copy()
        given = {name: value[0] for name, value in values.items() if value}
        chosen = _core.schedule_kernel(schedule, self._function, self._traits, given)
        knobs = {
            name: Knob((value,), [(other,) for other in candidates if other != value])
            for name, value, candidates in chosen
        }
        return self._finish(knobs, schedule)


def _move_factors(factors: Value, most: int) -> list[Value]:
    """The tiles that differ from `factors` by one small divisor in another place."""
    tiles = set()
    for source, target in itertools.permutations(range(len(factors)), 2):
        for divisor in {*range(2, 17), factors[source]} - {1}:
            if min(factors) > 0 and factors[source] % divisor == 0:
                tile = list(factors)
                tile[source] //= divisor
                tile[target] *= divisor
                if most == -1 or tile[-1] <= most:
                    tiles.add(tuple(tile))
    return sorted(tiles)


class _SteeredSchedule(Schedule):
    """Its samples take the values that they are given, where those fit. Copies share the knobs."""

    _values: Values
    _knobs: dict[str, Knob]

    def _get_next(self, kind: str) -> tuple[str, Value | None]:
        name = f"{kind}.{len(self._knobs) + 1}"
        return name, self._values.get(name)

    def sample_categorical(
        self, candidates: Sequence[int], probs: Sequence[float], decision: int | None = None
    ) -> ExprRV:
        if decision is not None:
            return super().sample_categorical(candidates, probs, decision)
        name, given = self._get_next("categorical")
        options = [(int(x),) if p > 0 else None for x, p in zip(candidates, probs, strict=False)]
        position = options.index(given) if given and given in options else None
        drawn = super().sample_categorical(candidates, probs, position)
        value = (int(drawn),)
        self._knobs[name] = Knob(value, [each for each in options if each and each != value])
        return drawn

    def sample_perfect_tile(
        self,
        loop: LoopRV,
        n: int,
        max_innermost_factor: int = 16,
        decision: Sequence[int] | None = None,
    ) -> list[ExprRV]:
        if decision is not None:
            return super().sample_perfect_tile(loop, n, max_innermost_factor, decision)
        name, given = self._get_next("tile")
        fits = given and len(given) == n and (max_innermost_factor + 1 or given[-1] + 1) > given[-1]
        drawn = super().sample_perfect_tile(loop, n, max_innermost_factor, given if fits else None)
        value = tuple(map(int, drawn))
        self._knobs[name] = Knob(value, _move_factors(value, max_innermost_factor))
        return drawn

    def sample_compute_location(self, block: BlockRV | str, decision: int | None = None) -> LoopRV:
        if decision is not None:
            return super().sample_compute_location(block, decision)
        name, given = self._get_next("location")
        # On a copy, so that the trace does not show these searches.
        handle = self._block(block)
        other = self._core.copy()
        consumers = other.get_consumers(handle)
        depth = len(other.get_loops(consumers[0])) if consumers else 0
        options = [(place,) for place in range(-2, depth)]
        place = super().sample_compute_location(
            handle, given[0] if given and given in options else None
        )
        value = (self._core.steps()[-1][2]["decision"],)
        self._knobs[name] = Knob(value, [each for each in options if each != value])
        return place


class FunctionSpace(Space):
    is_random = True

    def __init__(self, module: bytes, function: str, apply: ScheduleFunction) -> None:
        super().__init__(module, function)
        self._apply = apply
        self._blank = _SteeredSchedule(IRModule._from_bytecode(module))
        self._blank.work_on(function)
        for seed in range(_DRAWS):
            try:
                self.first = self.build({}, seed)
                return
            except ScheduleError as error:
                if seed == _DRAWS - 1:
                    error.add_note(f"The schedule function was refused in all of {_DRAWS} draws.")
                    raise

    @property
    def key(self) -> str:
        """The structural hash of the function."""
        return _core.hash_function(self._base, self._function)

    def build(self, values: Values, seed: int = 0) -> Candidate:
        sch = self._blank.copy()
        assert isinstance(sch, _SteeredSchedule)
        sch.seed(seed)
        sch._values, sch._knobs = values, {}
        returned = self._apply(sch)
        if returned is not None and not isinstance(returned, _SteeredSchedule):
            raise TypeError(
                "a schedule function returns None, its argument or a copy of that, "
                f"and this returned {type(returned).__name__}"
            )
        return self._finish(sch._knobs, (returned or sch)._core)
