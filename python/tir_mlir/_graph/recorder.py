"""Which code runs while a function is captured, and which arrays pass between its frames."""

import contextlib
import gc
import os
import sys
import types
from collections import defaultdict
from collections.abc import Iterator, MappingView
from dataclasses import dataclass, field
from typing import Any, Self

from . import spans
from .reach import (
    CONTAINERS,
    HIDING,
    SCALARS,
    Routine,
    get_hidden,
    get_items,
    get_package,
    is_library,
)
from .values import Value

# What a variable may hold. For an array it has an address in that, and in how many containers the
# array lies at least. Two addresses stand for a traced value, and for anything else.
Taint = frozenset[tuple[int, int]]
TRACED, OTHER = -1, -2

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# Arrays that go to the code in these become operands, and are not read.
_CAPTURING = tuple(os.path.join(_PACKAGE, folder, "") for folder in ("_graph", "ops"))
# These libraries hold the user's arrays, and call the user's code.
_FOLLOWED = "torch", "collections"
# These run the user's code where it is not seen.
_CONCURRENT = "threading", "concurrent", "multiprocessing", "queue"


@dataclass(eq=False)
class Notes:
    """Of all runs of one piece of code."""

    routine: Routine
    # What its arguments and free variables held.
    variables: dict[str, Taint] = field(default_factory=lambda: defaultdict(frozenset))
    # By the offset of an instruction, what the functions that it called have returned.
    results: dict[int, Taint] = field(default_factory=lambda: defaultdict(frozenset))
    # The instructions that called code of which there are no notes.
    blind: set[int] = field(default_factory=set)


def _set_profile(profile: Any) -> None:
    if profile is None or callable(profile):
        sys.setprofile(profile)
    else:
        # That of `cProfile` installs itself.
        profile.enable()


@contextlib.contextmanager
def pause() -> Iterator[None]:
    """For code that reads nothing of the user's, and would be slowed."""
    profile = sys.getprofile()
    if not isinstance(profile, Recorder):
        yield
        return
    _set_profile(profile.previous)
    try:
        yield
    finally:
        sys.setprofile(profile)


class Recorder:
    """It is the thread's profile function inside `with`."""

    def __init__(self, follows_arrays: bool = True) -> None:
        self._follows_arrays = follows_arrays
        self.notes: dict[tuple[int, int], Notes] = {}
        # What the user's code has returned to a library's.
        self.escaped: Taint = frozenset()
        # Whether it has handed work to another thread.
        self.has_delegated = False
        self.previous: Any = None
        self._is_followed: dict[str, bool] = {}
        self._known: dict[int, tuple[object, int, Taint]] = {}

    def __enter__(self) -> Self:
        self._outer = sys.getprofile()
        self.previous = self._outer.previous if isinstance(self._outer, Recorder) else self._outer
        sys.setprofile(self)
        return self

    def __exit__(self, *error: object) -> None:
        _set_profile(self._outer)
        self._known.clear()

    def get_taint(self, subject: Any) -> Taint:
        kind = type(subject)
        if kind is Value:
            return frozenset([(TRACED, 0)])
        if spans.is_array_type(kind):
            return frozenset([(spans.get_span(subject)[0], 0)])
        is_iterator = hasattr(kind, "__next__") and kind.__module__ in ("builtins", "itertools")
        if issubclass(kind, CONTAINERS):
            held = [item for _, item in get_items(subject)]
        elif issubclass(kind, MappingView) or (is_iterator and kind is not types.GeneratorType):
            held = gc.get_referents(subject)
        elif kind in HIDING:
            held = get_hidden(subject)
        else:
            return frozenset([(OTHER, 0)])
        if self._known.get(id(subject), (None, None))[1] != len(held):
            # This ends a cycle.
            self._known[id(subject)] = subject, len(held), frozenset()
            depth = int(issubclass(kind, CONTAINERS))
            taint = frozenset(
                (address, inner + depth)
                for item in held
                if type(item) not in SCALARS
                for address, inner in self.get_taint(item)
                if address != OTHER
            )
            self._known[id(subject)] = subject, len(held), taint or frozenset([(OTHER, 0)])
        return self._known[id(subject)][2]

    def _follows(self, frame: types.FrameType) -> bool:
        module = str(frame.f_globals.get("__name__"))
        if module not in self._is_followed:
            self._is_followed[module] = get_package(module) in _FOLLOWED or not is_library(module)
        # The body of a module that is being imported is no part of the function.
        return self._is_followed[module] and frame.f_locals is not frame.f_globals

    def _find(self, frame: types.FrameType | None) -> Notes | None:
        return self.notes.get((id(frame.f_code), id(frame.f_globals))) if frame else None

    def __call__(self, frame: types.FrameType, event: str, value: object) -> None:
        if event != "call" and not self._follows_arrays:
            return
        if event == "c_call" and (notes := self._find(frame)):
            notes.blind.add(frame.f_lasti)
        if event not in ("call", "return"):
            return
        back = frame.f_back
        caller = self._find(back)
        if event == "return":
            if back and caller:
                caller.results[back.f_lasti] |= self.get_taint(value)
            is_ours = caller or not back or back.f_code.co_filename.startswith(_CAPTURING)
            if self._find(frame) and (not is_ours or frame.f_code.co_name == "__array__"):
                self.escaped |= self.get_taint(value)
        elif self._follows(frame):
            key = id(frame.f_code), id(frame.f_globals)
            if key not in self.notes:
                self.notes[key] = Notes(Routine(frame.f_code, frame.f_globals))
            for name, argument in frame.f_locals.items() if self._follows_arrays else ():
                self.notes[key].variables[name] |= self.get_taint(argument)
        elif back and caller and not frame.f_code.co_filename.startswith(_CAPTURING):
            caller.blind.add(back.f_lasti)
            self.has_delegated |= get_package(frame.f_globals.get("__name__")) in _CONCURRENT
