"""What a tuner asks of a worker, and the answers. All of it can be pickled."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._core import CompileOptions

# What the rules read of a machine, as `_core.find_machine` gives it.
Traits = str | tuple[str, int, int, int, int, int]

TOO_SLOW = "it ran past the time limit"


class Setting(NamedTuple):
    """The conditions that a time holds under."""

    target: str
    hardware: str
    threads: int


@dataclass(frozen=True)
class Workload:
    """A function, and the arguments to time it on."""

    module: bytes
    entry: str
    options: CompileOptions
    # 0 for all the cores of the worker.
    threads: int
    # A shape and the elements, for each of the first arguments.
    inputs: tuple[tuple[tuple[int, ...], bytes], ...] = ()
    # Instead of those: the dynamic sizes and the integers among random arguments.
    sizes: tuple[int, ...] | None = None


class TimingOptions(NamedTuple):
    """Rounds of timing go on for `seconds`, within these bounds on their number."""

    seconds: float
    least: int
    most: int
    # Whether to give up on candidates that are clearly behind.
    stops_early: bool = False
    # Whether the code and the buffers are made anew, so that a lucky address does not count twice.
    is_fresh: bool = False
    # A round is quiet if the default takes at most this long. With fewer than `least` of those,
    # timing goes on for up to `max_wait` more seconds, and keeps only the quiet ones.
    quiet_seconds: float = 0.0
    max_wait: float = 0.0


@dataclass(frozen=True)
class Job:
    workload: Workload
    # None asks which kernels the workload calls.
    timing: TimingOptions | None
    # Scheduled copies of the workload's module, to time against its default.
    modules: Sequence[bytes] = ()
    # The seconds that one of those may take to compile and run once.
    timeout: float | None = None
    # An executor may take equal jobs for one.
    identity: str = field(default_factory=lambda: uuid.uuid4().hex)


class Calls(NamedTuple):
    """Those of one kernel, in a call of the workload."""

    key: str
    number: int
    sizes: Sequence[int]


@dataclass
class Outcome:
    traits: Traits
    setting: Setting
    # Why the job as a whole has failed.
    error: str = ""
    calls: list[Calls] = field(default_factory=list)
    # For each round.
    default_seconds: list[float] = field(default_factory=list)
    # For each module, the same, or why it has no times.
    seconds: list[list[float] | str] = field(default_factory=list)
