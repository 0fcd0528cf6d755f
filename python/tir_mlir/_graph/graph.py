"""Functions of operators, compiled as a whole."""

from __future__ import annotations

import functools
import inspect
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

from .. import _core
from .._settings import encode_path
from ..ir._module import IRModule
from ..target import Target
from .specializer import Specializer
from .trace import active
from .versions import Version

_TargetLike = str | Mapping[str, object] | Target | None


class Prepared(_core.Dispatcher):
    """What `Graph.prepare` returns. Call it as the graph is called."""

    def __init__(self, _general: Callable[..., Any], _version: Version, /) -> None:
        super().__init__(lambda args, kwargs: _general(*args, **kwargs))
        self._version = _version

    def module(self) -> IRModule:
        """The program, before fusion."""
        return self._version.program.get_module()

    @property
    def workspace_bytes(self) -> int:
        """The memory that holds the values between its kernels, on the CPU."""
        assert self._version.code
        return max(self._version.code.workspace_bytes, 0)


_METHODS = "_tir_mlir_graphs"


class _Methods:
    """The graphs of one object. A copy of that, or a pickle, starts with none."""

    def __init__(self, owner: object = None) -> None:
        self.owner = owner
        self.graphs: dict[Graph, Graph] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Methods, ()


class Graph:
    """What `graph` returns."""

    def __init__(
        self,
        _function: Callable[..., Any],
        _target: _TargetLike,
        _symbolic: Mapping[str, Sequence[int]],
        _sanitize: bool,
        _database: bytes,
        /,
    ) -> None:
        name = getattr(_function, "__name__", type(_function).__name__)
        signature = inspect.signature(_function)
        symbolic = {}
        for parameter, dims in _symbolic.items():
            if parameter not in signature.parameters:
                raise ValueError(f"symbolic names {parameter!r}, which is no parameter of {name}")
            symbolic[parameter] = [
                *map(operator.index, dims if isinstance(dims, Sequence) else [dims])
            ]
        functools.update_wrapper(self, _function, updated=())
        self._target = Target(_target) if _target else None
        self._specializer = Specializer(
            _function, name, signature, True, symbolic, _sanitize, _database
        )
        self._dispatcher = self._specializer.get_dispatcher(self._target)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if active.get():
            return self._specializer.function(*args, **kwargs)
        if self._target or not (target := Target.current()):
            return self._dispatcher(*args, **kwargs)
        return self._specializer.get_dispatcher(target)(*args, **kwargs)

    def prepare(self, *examples: Any, **named: Any) -> Prepared:
        """Compile for the shapes, strides and numbers of these arguments, and run once on them.

        A call with like arguments is then one native call. Any other goes to this graph.
        """
        target, specializer = self._target or Target.current(), self._specializer
        version, plan = specializer.prepare(target, examples, named)
        general = specializer.get_dispatcher(target)
        prepared = Prepared(
            lambda *args, **kwargs: (self if active.get() else general)(*args, **kwargs), version
        )
        if not version.program.updates:
            prepared._add(plan, examples, named)
        return prepared

    def module(self, *examples: Any, **named: Any) -> IRModule:
        """The program that a call with these arguments runs, before fusion."""
        target = self._target or Target.current()
        return self._specializer.capture(target, examples, named).get_module()

    def __get__(self, instance: object, owner: type | None = None) -> Graph:
        """As a method, it is a graph for each object, which closes over that."""
        if instance is None:
            return self
        methods: _Methods | None = vars(instance).get(_METHODS)
        if methods is None or methods.owner is not instance:
            methods = vars(instance)[_METHODS] = _Methods(instance)
        if self not in methods.graphs:
            own = self._specializer
            bound = Graph(
                own.function.__get__(instance),
                self._target,
                own.symbolic,
                own.sanitize,
                own.database,
            )
            methods.graphs.setdefault(self, bound)
        return methods.graphs[self]

    def __str__(self) -> str:
        """The program that was captured last."""
        latest = self._specializer.latest
        return repr(latest.get_module()) if latest else f"{self!r}, which has not been called yet"

    def __repr__(self) -> str:
        return f"<tir_mlir graph {self._specializer.name}>"


@overload
def graph(
    function: Callable[..., Any],
    /,
    *,
    target: _TargetLike = None,
    symbolic: Mapping[str, Sequence[int]] | None = None,
    sanitize: bool = False,
    database: str | os.PathLike[str] | None = None,
) -> Graph: ...


@overload
def graph(
    *,
    target: _TargetLike = None,
    symbolic: Mapping[str, Sequence[int]] | None = None,
    sanitize: bool = False,
    database: str | os.PathLike[str] | None = None,
) -> Callable[[Callable[..., Any]], Graph]: ...


def graph(
    function: Callable[..., Any] | None = None,
    /,
    *,
    target: _TargetLike = None,
    symbolic: Mapping[str, Sequence[int]] | None = None,
    sanitize: bool = False,
    database: str | os.PathLike[str] | None = None,
) -> Graph | Callable[[Callable[..., Any]], Graph]:
    """Capture a function of `tir_mlir.ops`, and compile it as one program.

    With no `target`, that is the one of a `with Target(...)`, or else follows from where the arrays
    are. `symbolic` names the dimensions that will vary, as in `{"tokens": [0, 1]}`; others become
    symbolic once they do. `sanitize` and `database` are as in `build`.
    """

    def capture(given: Callable[..., Any]) -> Graph:
        if not callable(given):
            raise TypeError(f"graph takes a function, and got {given!r}; its options have names")
        path = b"" if database is None else encode_path(database)
        return Graph(given, target, symbolic or {}, bool(sanitize), path)

    return capture if function is None else capture(function)
