"""Keeping the versions of a function in step with what it reaches."""

import contextlib
import functools
import gc
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._source import Location
from ..runtime._autograd import find_sources
from . import arrays, spans
from .flow import Flow
from .reach import Reach, Routine
from .recorder import Recorder
from .weights import Operand, Weights


def _digest(array: Any) -> object:
    """It changes with the elements. A new object if they cannot be read."""
    try:
        description = spans.describe(array)
        if description is None or description.device == arrays.CPU:
            return _core.digest_array(array) if description else object()
        return _core.digest_array(arrays.to_numpy(array, description))
    except (BufferError, RuntimeError, TypeError, ValueError):
        return object()


def _has_digest(array: Any, digest: object) -> bool:
    return _digest(array) == digest


def _get_owner(array: Any) -> object:
    """It lives while anything is on the memory of `array`."""
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    return array.untyped_storage() if hasattr(array, "untyped_storage") else array


class _Memory:
    """Finds arrays by their addresses."""

    def __init__(self, known: list[Any]) -> None:
        self._known = known
        bounds = [spans.get_span(array) for array in known]
        self._begins, self._ends = np.array(bounds, np.uint64).reshape(-1, 2).T

    def find(self, begin: int, end: int) -> list[Any]:
        """Those that reach over all this memory."""
        covers = (self._begins <= begin) & (self._ends >= end)
        return [self._known[position] for position in np.flatnonzero(covers)]

    def find_all(self, addresses: Iterable[int]) -> dict[int, Any]:
        return {id(array): array for at in addresses for array in self.find(at, at + 1)}


class Live(Weights):
    """The code reads the arrays where they lie. Any other change calls for a new capture.

    `root` has all the user's code that `function` runs.
    """

    def __init__(self, function: Callable[..., Any], root: object, name: str) -> None:
        super().__init__(function)
        self._root, self._name, self._has_warned = root, name, False
        self.forget()

    def forget(self) -> None:
        self.watch = None
        self._routines: dict[tuple[int, int], Routine] = {}
        # By their ids, the arrays that the versions need where and as they are; and those whose
        # elements went into them.
        self._placed: dict[int, Any] = {}
        self._read: dict[int, Any] = {}
        self._states: dict[int, tuple[object, object]] = {}
        self.sources = []

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with Recorder() as self._recorder:
            return self.function(*args, **kwargs)

    def settle(self, operands: Sequence[Operand], has_scalars: bool, device: int) -> None:
        recorder = vars(self).pop("_recorder")
        self._routines |= {key: notes.routine for key, notes in recorder.notes.items()}
        self._reach = reach = Reach(self._root, self._routines.values(), recorder.has_delegated)
        flow, memory = Flow(recorder, reach), _Memory(reach.arrays)
        read, placed = memory.find_all(flow.read), memory.find_all(flow.measured)
        self._made: list[Callable[[], object]] = []
        for operand in operands:
            owners = memory.find(*spans.get_span(operand.array))
            own = [each for each in owners if each is operand.array] or owners
            placed |= {id(each): each for each in own}
            if not own:
                with contextlib.suppress(TypeError):
                    self._made.append(weakref.ref(_get_owner(operand.array)))
            description = operand.description
            operand.is_in_place = bool(own) and description.device == device
            operand.is_in_place &= description.is_aligned
            if operand.is_in_place and any(id(each) in read for each in owners):
                # The function may have written it since.
                operand.is_in_place = operand.is_unchanged()
            read |= {} if operand.is_in_place else {id(each): each for each in own}
        if has_scalars or not all(operand.is_in_place for operand in operands):
            read |= memory.find_all(flow.cut)
        # An item of a plain buffer is a Python number, like any other.
        cut = memory.find_all(flow.cut).items()
        read |= {key: array for key, array in cut if not hasattr(array, "__dlpack__")}
        if recorder.has_delegated:
            read |= {id(array): array for array in reach.arrays}
        self._read |= read
        self._placed |= placed | read
        given = [operand.array for operand in operands]
        self.add_sources(find_sources(given, list(self._placed.values()), bool(read)))

    def _keeps_strangers(self) -> bool:
        """Whether an operand that the walk did not find has outlived the capture."""
        made = vars(self).pop("_made")
        if any(each() is not None for each in made):
            gc.collect()
        return any(each() is not None for each in made)

    def conclude(self) -> bool:
        reach = vars(self).pop("_reach")
        watch, states = reach.watch, dict[int, tuple[object, object]]()
        self._placed = {key: array for key, array in self._placed.items() if key in reach.nodes}
        for key, array in self._placed.items():
            watch.add_array(array)
            digest = _digest(array) if key in self._read else None
            states[key] = spans.describe(array), digest
            if digest:
                watch.add_test(functools.partial(_has_digest, array, digest))
        watch.sources = self.sources
        if self._keeps_strangers():
            watch.add_test(lambda: False)
            if not self._has_warned:
                Location.of_caller().warn(
                    f"{self._name} is captured anew in each call, because it gets an array from a "
                    "place that cannot be watched. Pass that as an argument, or say frozen=True"
                )
            self._has_warned = True
        # The function itself may have changed what an earlier capture saw.
        is_in_step = all(
            key in states and states[key][0] == place and digest in (None, states[key][1])
            for key, (place, digest) in self._states.items()
        )
        self.watch, self._states = watch, states
        return is_in_step
