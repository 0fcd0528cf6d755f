"""One kernel's part in a search, and its records."""

import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from .. import _core
from .jobs import Outcome, Setting, Workload
from .search import Search, Trial, compare
from .spaces import Space, Values


def get_values(record: _core.Record) -> Values:
    return {name: tuple(value) for name, value in record.knobs.items()}


@dataclass(eq=False)
class Task:
    key: str
    name: str
    # In one call of the program.
    calls: int
    # Its dynamic sizes and integers.
    sizes: Sequence[int]
    workload: Workload
    space: Space
    generator: random.Random
    search: Search = field(init=False)
    # The settings that it has been measured in.
    settings: set[Setting] = field(default_factory=set)
    # Those with trials that no result has taken account of.
    unsettled: set[Setting] = field(default_factory=set)
    results: dict[Setting, _core.Record] = field(default_factory=dict)
    default_seconds: float = math.nan
    # Its best in each record. A record may be learnt twice.
    default_bests: set[float] = field(default_factory=set)
    # Why the default cannot be timed.
    error: str = ""
    failures: list[str] = field(default_factory=list)
    running: int = 0
    is_exhausted: bool = False

    def __post_init__(self) -> None:
        self.search = Search(self.space, self.generator)
        self._space_name = self.space.name

    @property
    def seconds(self) -> float:
        """What the kernel adds to a call of the program, at the best that was seen."""
        ratio = min((trial.ratio for trial in self.search.trials), default=1.0)
        return self.calls * self.default_seconds * min(ratio, 1.0)

    def learn(self, record: _core.Record) -> None:
        """Take in a record of this kernel."""
        setting = Setting(*record.setting)
        is_ours = record.space == self._space_name and record.sizes == list(self.sizes)
        if record.is_result:
            self.results[setting] = record
        if not is_ours:
            # It has displaced what was found for these sizes.
            self.unsettled |= {setting} & self.settings if record.is_result else set()
            return
        self.settings.add(setting)
        self.default_bests.update(sorted(record.default_seconds)[:1])
        if record.default_seconds and math.isnan(self.default_seconds):
            self.default_seconds = statistics.median(record.default_seconds)
        if record.is_result:
            self.unsettled.discard(setting)
        elif record.trace:
            self.unsettled.add(setting)
            ratio = compare(record.seconds, record.default_seconds)
            if self.search.add(Trial(get_values(record), record.trace, ratio)) and record.error:
                self.failures.append(record.error)

    def drop_stale_results(self) -> None:
        """One that no longer replays calls for a new last round."""
        for setting, result in list(self.results.items()):
            if result.trace and not self.space.restore(get_values(result), result.trace):
                del self.results[setting]
                self.unsettled.add(setting)

    def make_record(
        self, outcome: Outcome, values: Values, trace: str, is_result: bool = False
    ) -> _core.Record:
        """Of the first candidate of `outcome`, or with no `trace` of the default."""
        seconds = outcome.error or (outcome.seconds[0] if trace else outcome.default_seconds)
        return _core.Record(
            is_result,
            self.key,
            self.name,
            outcome.setting,
            self.sizes,
            self._space_name,
            values,
            trace,
            [] if isinstance(seconds, str) else seconds,
            [] if isinstance(seconds, str) else outcome.default_seconds,
            seconds if isinstance(seconds, str) else "",
        )
