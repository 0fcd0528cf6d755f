"""The course of a search: find the kernels, share out the trials, and time the best again."""

import dataclasses
import functools
import math
import os
import random
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .. import _core
from ..error import TVMError
from . import final_round, quiet
from .jobs import TOO_SLOW, Calls, Job, Outcome, Setting, TimingOptions, Workload
from .runner import Runner
from .spaces import Candidate, FunctionSpace, RuleSpace, ScheduleFunction
from .tasks import Task

_TRIAL = TimingOptions(seconds=0.04, least=3, most=9, stops_early=True)
# A job cannot choose its worker, so the last round may take several goes to reach each kind.
_FINAL_ROUNDS = 4


@dataclass(frozen=True)
class Budget:
    """The trials count those that the database has already."""

    trials: float
    seconds: float
    # For one candidate.
    timeout: float | None


class Tuner:
    def __init__(
        self,
        runner: Runner,
        database: bytes,
        budget: Budget,
        seed: int | None,
        on_change: Callable[["Tuner"], None],
    ) -> None:
        self.tasks: list[Task] = []
        self.budget, self.phase = budget, "finding the kernels"
        # Of the worker that answered first. The rules are set for its machine.
        self.first: Outcome | None = None
        self._runner, self._database, self._on_change = runner, database, on_change
        self._random = random.Random(seed)
        self._start = time.monotonic()
        self._measured = 0
        # A file that cannot be used is refused before any work is done.
        self._records = _core.read_records(database) if os.path.lexists(database) else []
        with open(os.fsdecode(database), "ab"):
            pass

    @property
    def trials(self) -> int:
        return sum(len(task.search.trials) for task in self.tasks)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def _ask(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        for position, job in enumerate(jobs):
            self._runner.submit(job, functools.partial(outcomes.__setitem__, position))
        self._on_change(self)
        self._runner.finish()
        for outcome in outcomes.values():
            if outcome.error:
                raise TVMError(f"the program cannot be run for tuning: {outcome.error}")
        self.first = self.first or outcomes[0]
        return [outcomes[position] for position in range(len(jobs))]

    def add_kernels(self, workloads: Sequence[Workload]) -> None:
        """A task for each kernel that `workloads` call, which are entries of one module."""
        found: dict[str, Calls] = {}
        for outcome in self._ask([Job(workload, timing=None) for workload in workloads]):
            for calls in outcome.calls:
                known = found.get(calls.key, calls._replace(number=0))
                found[calls.key] = known._replace(number=known.number + calls.number)
        assert self.first
        kernels = _core.isolate_kernels(workloads[0].module)
        for key, number, sizes in found.values():
            if key in kernels:
                name, module = kernels[key]
                workload = dataclasses.replace(
                    workloads[0],
                    module=module,
                    entry="kernel.caller",
                    inputs=(),
                    sizes=tuple(sizes),
                )
                space = RuleSpace(module, "kernel", self.first.traits)
                self.tasks.append(Task(key, name, number, sizes, workload, space, self._random))

    def add_function(self, workload: Workload, apply: ScheduleFunction) -> None:
        space = FunctionSpace(workload.module, workload.entry, apply)
        self._ask([Job(workload, timing=None)])
        sizes = [size for shape, _ in workload.inputs for size in shape]
        self.tasks.append(Task(space.key, workload.entry, 1, sizes, workload, space, self._random))

    def run(self) -> None:
        # What ran out of time may fit in a limit that the user has chosen.
        self._learn([x for x in self._records if not (self.budget.timeout and x.error == TOO_SLOW)])
        self._time_defaults()
        self._search()
        # Another tuner may have added to the file.
        with warnings.catch_warnings(action="ignore"):
            self._learn(_core.read_records(self._database))
        self._settle()

    def _learn(self, records: Sequence[_core.Record]) -> None:
        assert self.first
        tasks = {task.key: task for task in self.tasks}
        settings = {self.first.setting}.union(*(task.settings for task in self.tasks))
        for record in records:
            if record.kernel in tasks and Setting(*record.setting) in settings:
                tasks[record.kernel].learn(record)

    def _keep(self, task: Task, record: _core.Record) -> None:
        _core.append_record(self._database, record)
        task.learn(record)
        self._on_change(self)

    def _time_defaults(self) -> None:
        def end(task: Task, outcome: Outcome) -> None:
            task.error = outcome.error
            if not outcome.error:
                values = {} if task.space.is_random else task.space.first.values
                self._keep(task, task.make_record(outcome, values, ""))

        self.phase = "timing the defaults"
        for task in self.tasks:
            if math.isnan(task.default_seconds):
                self._runner.submit(Job(task.workload, _TRIAL), functools.partial(end, task))
        self._runner.finish()

    def _has_budget(self, start: float) -> bool:
        if self.trials + sum(task.running for task in self.tasks) >= self.budget.trials:
            return False
        # The last round must fit in too.
        pace = (time.monotonic() - start) / max(self._measured, 1)
        shortlist = [sum(x.ratio < 1 for x in task.search.trials) for task in self.tasks]
        reserve = sum(
            pace * (min(count, final_round.TOP_K) + 2)
            + max(
                final_round.SELECTION.seconds,
                task.default_seconds * final_round.SELECTION.least * final_round.TOP_K,
            )
            + max(
                final_round.CONFIRMATION.seconds,
                task.default_seconds * final_round.CONFIRMATION.least * 2,
            )
            + 2 * final_round.get_max_wait(task)
            for task, count in zip(self.tasks, shortlist, strict=True)
            if count
        )
        return self.elapsed + min(reserve, self.budget.seconds / 2) < self.budget.seconds

    def _end_trial(self, task: Task, candidate: Candidate, outcome: Outcome) -> None:
        task.running -= 1
        self._measured += 1
        record = task.make_record(outcome, candidate.values, candidate.trace)
        # Its outcome may open the way to new candidates.
        task.is_exhausted = False
        self._keep(task, record)

    def _start_trial(self) -> bool:
        """Kernels get trials in proportion to their time. Returns False if none can have one."""
        open_tasks = [task for task in self.tasks if not (task.error or task.is_exhausted)]
        if not open_tasks:
            return False
        task = max(open_tasks, key=lambda x: x.seconds / (len(x.search.trials) + x.running + 1))
        with quiet.computing():
            candidate = task.search.propose()
        task.is_exhausted = not candidate
        if candidate:
            task.running += 1
            job = Job(task.workload, _TRIAL, [candidate.schedule.save()], self.budget.timeout)
            self._runner.submit(job, functools.partial(self._end_trial, task, candidate))
        return True

    def _search(self) -> None:
        self.phase, start = "", time.monotonic()
        while True:
            if self._runner.has_room and self._has_budget(start) and self._start_trial():
                self._runner.wait(timeout=0)
            elif self._runner.is_busy:
                self._runner.wait()
            else:
                return

    def _settle(self) -> None:
        self.phase = "timing the best again"
        self._on_change(self)
        for task in self.tasks:
            task.unsettled |= task.settings - task.results.keys() if task.is_exhausted else set()
            task.drop_stale_results()
        for _ in range(_FINAL_ROUNDS):
            for task in self.tasks:
                is_mixed = len(task.settings) > 1
                for _ in range(bool(task.unsettled) * (self._runner.workers if is_mixed else 1)):
                    while not self._runner.has_room:
                        self._runner.wait()
                    final_round.start(task, self._runner, self.budget.timeout, self._keep)
            self._runner.finish()
