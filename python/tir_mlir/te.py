"""Tensor expressions: a function, from what each element of each tensor is."""

from __future__ import annotations

import builtins
import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._front import expr as _expr
from ._front import functions as _functions
from ._front.builder import Builder as _Builder
from ._front.expr import PrimExpr, Var
from ._front.functions import *  # noqa: F403
from ._source import Location as _Location
from .ir._function import PrimFunc

__all__ = [
    "IterVar",
    "Tensor",
    "comm_reducer",
    "compute",
    "create_prim_func",
    "placeholder",
    "reduce_axis",
    "size_var",
    "sum",
    "var",
]
__all__ += _functions.__all__


class IterVar(PrimExpr):
    """An axis to reduce over."""

    name: str
    var: Var
    extent: PrimExpr

    def __init__(self, name: str, begin: object, end: object) -> None:
        self.var, self.name = Var(name), name
        self.extent = _expr.to_index(end) - _expr.to_index(begin)
        super().__init__("add", "int32", [self.var, _expr.to_index(begin)], _expr.Kind.INDEX)


@dataclass(eq=False)
class _Reduction:
    combine: Callable[..., Any]
    sources: list[PrimExpr]
    start: list[PrimExpr]
    axes: list[IterVar]
    where: PrimExpr | None


class _Reduced(PrimExpr):
    """One result of a reduction."""

    def __init__(self, reduction: _Reduction, position: int) -> None:
        super().__init__("reduce", reduction.sources[position].dtype)
        self.reduction, self.position = reduction, position


@dataclass(eq=False)
class _Operation:
    """What `compute` was told. It has an output for each expression of its body."""

    name: str
    variables: list[Var]
    body: list[PrimExpr]
    reduction: _Reduction | None
    attrs: Mapping[str, object]
    place: _Location
    outputs: list[Tensor]

    def expressions(self) -> list[PrimExpr]:
        if self.reduction is None:
            return self.body
        where = self.reduction.where
        return [*self.reduction.sources, *self.reduction.start, *([] if where is None else [where])]

    def __post_init__(self) -> None:
        parts = [part for each in self.expressions() for part in _expr.walk(each)]
        buffers = [part.buffer for part in parts if isinstance(part, _expr.Load)]
        self.inputs: list[Tensor] = [buffer for buffer in buffers if isinstance(buffer, Tensor)]


class Tensor(_expr.Buffer):
    """What `placeholder` and `compute` return."""

    name: str
    shape: tuple[Any, ...]
    dtype: str

    _operation: _Operation | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __call__(self, *indices: object) -> Any:
        return self[indices]

    def __getitem__(self, key: Any) -> Any:
        return _Rows(self, [])[key]


@dataclass(eq=False)
class _Rows:
    """The `A[i]` of `A[i][j]`."""

    tensor: Tensor
    indices: list[object]

    def __getitem__(self, key: Any) -> Any:
        indices = self.indices + _as_list(key)
        if len(indices) < self.tensor.ndim:
            return _Rows(self.tensor, indices)
        return _expr.Buffer.__getitem__(self.tensor, indices)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def placeholder(shape: object, dtype: object = None, name: str = "placeholder") -> Tensor:
    """An input."""
    return Tensor(shape, dtype or "float32", name)


def var(name: str = "tindex", dtype: object = "int32") -> Var:
    """A size that is known when the function is called, or a scalar parameter."""
    return Var(name, dtype)


size_var = var


def reduce_axis(dom: tuple[object, object], name: str = "rv") -> IterVar:
    """An axis from `dom[0]` up to, and without, `dom[1]`."""
    begin, end = dom
    return IterVar(name, begin, end)


def comm_reducer(
    fcombine: Callable[[Any, Any], Any], fidentity: Callable[..., Any], name: str = "reduce"
) -> Callable[..., Any]:
    """A function like `sum`.

    `fcombine(so_far, next)` joins two values, and `fidentity(dtype)` is the first. To reduce
    several values at once, as argmax does, they take and give tuples.
    """

    def reducer(expr: Any, axis: Any = None, where: Any = None, init: Any = None) -> Any:
        axes = _as_list(axis)
        if not builtins.all(isinstance(each, IterVar) for each in axes):
            raise TypeError(f"{name} needs axis=, with what reduce_axis returns")
        is_tuple = isinstance(expr, list | tuple)
        sources = [_expr.convert(source) for source in _as_list(expr)]
        start = fidentity(*(source.dtype for source in sources)) if init is None else init
        reduction = _Reduction(
            (lambda x, y: fcombine(tuple(x), tuple(y)))
            if is_tuple
            else lambda x, y: fcombine(*x, *y),
            sources,
            [_expr.cast(v, s.dtype) for v, s in zip(_as_list(start), sources, strict=True)],
            axes,
            None if where is None else _expr.to_condition(where),
        )
        results = tuple(_Reduced(reduction, position) for position in range(len(sources)))
        return results if is_tuple else results[0]

    return reducer


def _also_pairwise(
    combine: Callable[[Any, Any], Any], identity: Callable[[str], Any], name: str
) -> Callable[..., Any]:
    reducer = comm_reducer(combine, identity, name)

    def function(expr: Any, axis: Any = None, where: Any = None, init: Any = None) -> Any:
        if axis is None or isinstance(axis, IterVar | list | tuple):
            return reducer(expr, axis, where, init)
        result = combine(expr, axis)
        for more in (where, init):
            result = result if more is None else combine(result, more)
        return result

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`{name}(x, axis=k)` reduces over `k`, and `{name}(a, b)` joins two values."
    return function


def _extreme(sign: int) -> Callable[[str], Any]:
    """An infinity where there is one, so that the maximum of -inf is -inf."""
    limit = _functions.max_value if sign > 0 else _functions.min_value
    return lambda dtype: sign * float("inf") if "float" in dtype else limit(dtype)


sum = _also_pairwise(lambda a, b: a + b, lambda _: 0, "sum")
max = _also_pairwise(_functions.max, _extreme(-1), "max")
min = _also_pairwise(_functions.min, _extreme(1), "min")


def compute(
    shape: object,
    fcompute: Callable[..., Any],
    name: str = "compute",
    tag: str = "",
    attrs: Mapping[str, object] | None = None,
) -> Any:
    """The tensor whose element at `i, j, ...` is `fcompute(i, j, ...)`.

    If that gives a tuple, so does this. A reduction must be all that `fcompute` returns.
    """
    rank = len(Tensor(shape).shape)
    parameters = inspect.signature(fcompute).parameters.values()
    names = [
        p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty
    ]
    if builtins.any(p.kind == p.VAR_POSITIONAL for p in parameters):
        names += [f"i{dim}" for dim in range(len(names), rank)]
    if len(names) != rank:
        raise ValueError(f"{name} has {rank} dimension(s), and its function takes {len(names)}")
    variables = [Var(each) for each in names]
    result = fcompute(*variables)
    body = [_expr.convert(each) for each in _as_list(result)]

    reduction = body[0].reduction if body and isinstance(body[0], _Reduced) else None
    operation = _Operation(name, variables, body, reduction, attrs or {}, _Location.of_caller(), [])
    results = [(getattr(each, "reduction", None), getattr(each, "position", 0)) for each in body]
    parts = [part for each in operation.expressions() for part in _expr.walk(each)]
    if builtins.any(isinstance(part, _Reduced) for part in parts) or (
        reduction and results != [(reduction, i) for i in range(len(reduction.sources))]
    ):
        raise ValueError(f"in {name}, a reduction must be the whole result: use another compute")
    for position, each in enumerate(body):
        output = Tensor(shape, each.dtype, name if len(body) == 1 else f"{name}_v{position}")
        output._operation = operation
        operation.outputs.append(output)
    return tuple(operation.outputs) if isinstance(result, list | tuple) else operation.outputs[0]


def _sort(tensors: Sequence[Tensor]) -> list[_Operation]:
    """The operations that `tensors` need, each after those that it reads."""
    order: dict[_Operation, None] = {}
    pending = [(tensor._operation, False) for tensor in reversed(tensors)]
    while pending:
        operation, is_ready = pending.pop()
        if operation is None or operation in order:
            continue
        if is_ready:
            order[operation] = None
        else:
            pending.append((operation, True))
            pending += [(tensor._operation, False) for tensor in reversed(operation.inputs)]
    return list(order)


def _build(builder: _Builder, operation: _Operation, name: str) -> None:
    reduction = operation.reduction
    axes = list(zip(operation.variables, operation.outputs[0].shape, strict=True))
    axes += [(axis.var, axis.extent) for axis in reduction.axes] if reduction else []
    with contextlib.ExitStack() as scopes:
        loops = [Var(f"i{depth}") for depth in range(len(axes))]
        for loop, (variable, extent) in zip(loops, axes, strict=True):
            scopes.enter_context(builder.loop(loop, _expr.convert(extent)))
            # The extent of a later axis may use it.
            builder.define(variable, builder.look_up(loop))
        block = scopes.enter_context(builder.block(name))
        block.annotations |= operation.attrs
        for depth, (variable, extent) in enumerate(axes):
            is_reduce = depth >= len(operation.variables)
            builder.iterator(block, variable, is_reduce, _expr.convert(extent), loops[depth])

        elements = [output[operation.variables] for output in operation.outputs]
        values = operation.body
        if reduction:
            with builder.init(block):
                for element, start in zip(elements, reduction.start, strict=True):
                    builder.store(element, start)
            if reduction.where is not None:
                scopes.enter_context(builder.branch(reduction.where))
            values = _as_list(reduction.combine(elements, reduction.sources))
        if reduction and len(values) > 1:
            # Each is computed from the old value of all.
            values = [
                builder.let(f"v_{e.buffer.name}", v) for e, v in zip(elements, values, strict=True)
            ]
        for element, value in zip(elements, values, strict=True):
            builder.store(element, value)


def create_prim_func(ops: Sequence[Tensor | Var], index_dtype_override: object = None) -> PrimFunc:
    """A function whose parameters are `ops`. Other tensors that they need become temporaries."""
    builder = _Builder(_Location.of_caller())
    builder.attributes = {"global_symbol": "main", "tir.noalias": True}
    for parameter in _as_list(ops):
        if not isinstance(parameter, Tensor | Var) or id(parameter) in builder.values:
            raise ValueError(f"expected distinct tensors and variables, and got {parameter!r}")
        builder.add_parameter(parameter)
    _build_all(builder, _sort([tensor for tensor in _as_list(ops) if isinstance(tensor, Tensor)]))
    return builder.finish("main")


def _build_all(builder: _Builder, operations: Sequence[_Operation]) -> None:
    for operation in operations:
        builder.place = operation.place
        for tensor in operation.inputs:
            if tensor._operation is None and id(tensor) not in builder.values:
                raise builder.error(f"{operation.name} reads {tensor.name}, which is no parameter")
        for output in operation.outputs:
            if id(output) not in builder.values:
                builder.allocate(output)
    # For each name that is taken, the last number that was put after it.
    taken: dict[str, int] = {}
    for operation in operations:
        builder.place, name = operation.place, operation.name
        while name in taken:
            taken[operation.name] += 1
            name = f"{operation.name}_{taken[operation.name]}"
        taken[name] = 0
        try:
            _build(builder, operation, name)
        except RecursionError:
            raise builder.error(f"{name} is nested too deeply: use several computes") from None
