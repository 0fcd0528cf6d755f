"""The objects that a function reaches, and so may have read while it was captured.

From the function, a walk follows closures, defaults and the items of containers. Of globals and
attributes it follows those whose names the code mentions.
"""

import builtins
import collections
import contextlib
import contextvars
import dis
import functools
import gc
import sys
import types
import weakref
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import _core
from . import spans

# How a child is held: "global", "attribute", "item", "part" and so on; and under what.
Edge = tuple[str, Hashable]

SCALARS = frozenset([bool, int, float, complex, str, bytes, types.NoneType])
CONTAINERS = dict, list, tuple, set, frozenset, collections.deque
# With one of these, code can read an attribute that it does not name.
REFLECTIVE = frozenset(["getattr", "vars", "__dict__", "attrgetter", "globals", "eval", "asdict"])
# Python and PyTorch use these for code that does not name them.
_IMPLIED = "__call__", "__getattr__", "__getitem__", "__iter__", "forward"
_IMPLIED_BY_TORCH = "_parameters", "_buffers", "_modules"
_LIBRARIES = {*sys.stdlib_module_names, "numpy", "torch", "tir_mlir"} - {"__main__"}
_CODE = types.FunctionType, types.BuiltinFunctionType, types.ModuleType, type
_CACHE = type(functools.cache(len))
# What objects of these types are made of. None of it can be assigned.
PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget", "fset", "fdel"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    _CACHE: ("__wrapped__",),
}
# These hold objects under no name.
HIDING = (
    _CACHE,
    types.MappingProxyType,
    types.BuiltinMethodType,
    weakref.ref,
    contextvars.ContextVar,
)


def get_hidden(subject: Any) -> list[Any]:
    """What one of `HIDING` holds."""
    if type(subject) in (weakref.ref, contextvars.ContextVar):
        return [subject() if callable(subject) else subject.get(None)]
    return [each for each in gc.get_referents(subject) if not issubclass(type(each), _CODE)]


def get_package(module: object) -> str:
    """The top of the module with this name."""
    return str(module).partition(".")[0]


def is_library(module: object) -> bool:
    """Whether the module with this name is Python's, NumPy's, PyTorch's or ours."""
    package = get_package(module)
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    # A module of the user's may hide one of Python's.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith(sys.base_prefix)


class Mentions(NamedTuple):
    variables: frozenset[str]
    # Of attributes, and strings that could be such.
    names: frozenset[str]


@functools.lru_cache(4096)
def _get_mentions(code: types.CodeType) -> Mentions:
    """Those of the functions that it defines are included."""
    loads = ("LOAD_GLOBAL", "LOAD_NAME")
    variables = {each.argval for each in dis.get_instructions(code) if each.opname in loads}
    names = {code.co_name, *code.co_names}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            variables |= _get_mentions(constant).variables
            names |= _get_mentions(constant).names
        for text in constant if isinstance(constant, tuple) else [constant]:
            names.update(text.split(".") if isinstance(text, str) else ())
    return Mentions(frozenset(variables), frozenset(names))


@dataclass(eq=False)
class Routine:
    """Code that ran, and its globals. The walk may not find its function."""

    code: types.CodeType
    space: dict[str, Any]


@dataclass(eq=False)
class Node:
    subject: Any
    # How the walk first came to it.
    path: tuple[Edge, ...]
    children: dict[Edge, Any] = field(default_factory=dict)


def _is_array(subject: object) -> bool:
    return not issubclass(type(subject), type) and spans.is_array_type(type(subject))


def _get_space(subject: object) -> dict[str, Any] | None:
    """The dictionary of its own attributes."""
    try:
        space: Any = subject.__dict__
    except Exception:
        return None
    # A class shows only a view of it.
    space = gc.get_referents(space)[0] if type(space) is types.MappingProxyType else space
    return space if isinstance(space, dict) else None


def get_items(container: Any) -> Iterable[tuple[Hashable, Any]]:
    """Without a subclass's methods, which could run anything."""
    if isinstance(container, dict):
        is_ordered = isinstance(container, collections.OrderedDict)
        return (collections.OrderedDict if is_ordered else dict).items(container)
    kind: Any = next(each for each in CONTAINERS if isinstance(container, each))
    return enumerate(kind.__iter__(container))


class Reach:
    """`nodes` has them by their ids, and `watch` holds until one of them has other children.

    `routines` is the code that ran. With `looks_ahead`, the user's code that could run counts too.
    """

    def __init__(
        self,
        function: object,
        routines: Iterable[Routine],
        looks_ahead: bool = False,
        names: Iterable[str] = (),
    ) -> None:
        self.names = {*_IMPLIED, *_IMPLIED_BY_TORCH, *names}
        self._codes: set[types.CodeType] = set()
        self._looks_ahead, self._is_reflective = looks_ahead, "*" in self.names
        routines = list(routines)
        self.names |= {get_package(each.space.get("__name__")) for each in routines}
        for routine in routines:
            self._add_code(routine.code, routine.space)
        count = None
        while count != len(self._codes):
            count = len(self._codes)
            self.nodes: dict[int, Node] = {}
            self.arrays: list[Any] = []
            self.watch = _core.Watch()
            self._watched: set[tuple[int, str]] = set()
            for root in [function, *([] if looks_ahead else routines)]:
                self._walk(root)

    def _add_code(self, code: types.CodeType, space: dict[str, Any]) -> None:
        self._codes.add(code)
        names = _get_mentions(code).names
        self.names |= names
        if names & REFLECTIVE and not is_library(space.get("__name__")):
            self._is_reflective = True
            self.names.add("*")

    def _walk(self, root: object) -> None:
        pending: collections.deque[tuple[Any, tuple[Edge, ...]]] = collections.deque([(root, ())])
        while pending:
            subject, path = pending.popleft()
            if id(subject) in self.nodes:
                continue
            node = self.nodes[id(subject)] = Node(subject, path)
            if _is_array(subject):
                self.arrays.append(subject)
                node.children = {} if self._looks_ahead else dict(self._open_array(subject))
            else:
                node.children = dict(self._open(subject))
            pending += [
                (child, (*path, edge))
                for edge, child in node.children.items()
                if type(child) not in SCALARS
            ]

    def find_children(self, subject: object) -> dict[Edge, Any]:
        """Those that it has now."""
        self.watch, self._watched = _core.Watch(), set()
        return dict(self._open(subject))

    def _open(self, subject: Any) -> Iterator[tuple[Edge, Any]]:
        kind = type(subject)
        if kind is Routine:
            yield from self._open_globals(subject.code, subject.space)
        elif kind is types.FunctionType:
            yield from self._open_function(subject)
        elif kind is types.CellType:
            yield from self._open_field(subject, "cell_contents")
        elif kind in PARTS:
            yield from ((("part", name), getattr(subject, name)) for name in PARTS[kind])
            yield from self._open_hidden(subject) if kind in HIDING else ()
        elif kind in HIDING:
            yield from self._open_hidden(subject)
        elif issubclass(kind, types.ModuleType):
            if not is_library(vars(subject).get("__name__")):
                yield from self._open_space(subject, self.names)
        elif issubclass(kind, type):
            if not is_library(subject.__module__):
                yield from self._open_space(subject, self.names)
                yield from ((("base", at), base) for at, base in enumerate(subject.__bases__))
        elif get_package(kind.__module__) == "tir_mlir":
            # A graph or an operator says under which attributes it has the user's code.
            space = _get_space(subject) or {}
            yield from ((("attribute", name), space[name]) for name in space.get("_reaches", ()))
        else:
            yield from self._open_instance(subject)

    def _open_array(self, array: Any) -> Iterator[tuple[Edge, Any]]:
        """What the user has hung on it, and a tensor's gradient."""
        if not self.names.isdisjoint(_get_space(array) or ()):
            yield from self._open_space(array, self.names)
        if "grad" in self.names and getattr(array, "is_leaf", False):
            yield from self._open_field(array, "grad")

    def _open_hidden(self, subject: object) -> Iterator[tuple[Edge, Any]]:
        held = get_hidden(subject)
        if type(subject) in (weakref.ref, contextvars.ContextVar):
            self.watch.add_test(lambda: get_hidden(subject)[0] is held[0])
        return ((("hidden", at), each) for at, each in enumerate(held))

    def _open_field(self, subject: object, name: str) -> Iterator[tuple[Edge, Any]]:
        self.watch.add_attribute(subject, name)
        with contextlib.suppress(AttributeError, ValueError):
            yield ("field", name), getattr(subject, name)

    def _watch_item(self, space: dict[str, Any], name: str) -> None:
        if (id(space), name) not in self._watched:
            self._watched.add((id(space), name))
            self.watch.add_item(space, name)

    def _choose(self, space: dict[str, Any], names: Iterable[str]) -> list[str]:
        """In the order of `space`. Reflection is taken to be after data, and not after code."""
        wanted = names if isinstance(names, set | frozenset) else set(names)
        return [
            name
            for name, value in list(space.items())
            if name in wanted
            or (
                self._is_reflective
                and isinstance(name, str)
                and not (name.startswith("__") or issubclass(type(value), _CODE))
            )
        ]

    def _open_space(self, subject: object, names: set[str]) -> Iterator[tuple[Edge, Any]]:
        if (space := _get_space(subject)) is None:
            return
        if not isinstance(subject, types.ModuleType):
            # A new attribute may hide one of a class.
            self.watch.add_length(space)
        for name in self._choose(space, names):
            self._watch_item(space, name)
            yield ("attribute", name), space[name]

    def _open_globals(
        self, code: types.CodeType, space: dict[str, Any]
    ) -> Iterator[tuple[Edge, Any]]:
        variables, names = _get_mentions(code)
        is_open = not variables.isdisjoint(["globals", "eval"])
        for name in self._choose(space, variables | names) if is_open else sorted(variables):
            if name in space or not hasattr(builtins, name):
                self._watch_item(space, name)
            if name in space:
                yield ("global", name), space[name]
        if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
            for name in code.co_names:
                if name in sys.modules:
                    yield ("hidden", name), sys.modules[name]

    def _open_function(self, function: types.FunctionType) -> Iterator[tuple[Edge, Any]]:
        code, module = function.__code__, function.__globals__.get("__name__")
        if get_package(module) == "tir_mlir":
            return
        is_installed = "-packages" in code.co_filename and get_package(module) not in self.names
        if self._looks_ahead and not (code in self._codes or is_installed or is_library(module)):
            self._add_code(code, function.__globals__)
        if code in self._codes:
            yield from self._open_globals(code, function.__globals__)
        yield from ((("cell", at), cell) for at, cell in enumerate(function.__closure__ or ()))
        for name in ("__defaults__", "__kwdefaults__"):
            yield from self._open_field(function, name) if getattr(function, name) else ()
        if not self.names.isdisjoint(vars(function)):
            yield from self._open_space(function, self.names)

    def _open_instance(self, subject: Any) -> Iterator[tuple[Edge, Any]]:
        kind = type(subject)
        if issubclass(kind, CONTAINERS):
            if not issubclass(kind, tuple | frozenset):
                self.watch.add_referents(subject)
            yield from ((("item", key), item) for key, item in list(get_items(subject)))
        if kind in CONTAINERS:
            return
        self.watch.add_attribute(subject, "__class__")
        yield ("class", 0), kind
        if _get_space(subject) is not None:
            self.watch.add_attribute(subject, "__dict__")
            yield from self._open_space(subject, self.names)
        for base in kind.__mro__:
            space = vars(base) if "__slots__" in vars(base) else {}
            slots = {k: v for k, v in space.items() if type(v) is types.MemberDescriptorType}
            for name in self._choose(slots, self.names):
                yield from self._open_field(subject, name)
