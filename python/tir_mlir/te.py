"""Tensor expressions: a function, from what each element of each tensor is."""

from __future__ import annotations

import builtins
import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._front import expr as _expr
from ._front import functions as _functions
from ._front import stages as _stages
from ._front.builder import Builder as _Builder
from ._front.expr import PrimExpr, Var
from ._front.functions import *  # noqa: F403
from ._front.linalg import LinalgBuilder as _LinalgBuilder
from ._front.stages import IterVar, Tensor
from ._front.stages import as_list as _as_list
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


class _Reduced(PrimExpr):
    """One result of a reduction."""

    def __init__(self, reduction: _stages.Reduction, position: int) -> None:
        super().__init__("reduce", reduction.sources[position].dtype)
        self.reduction, self.position = reduction, position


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
        reduction = _stages.Reduction(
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
    stage = _stages.Compute(name, shape, variables, body, reduction, attrs)
    results = [(getattr(each, "reduction", None), getattr(each, "position", 0)) for each in body]
    parts = [part for each in stage.expressions() for part in _expr.walk(each)]
    if builtins.any(isinstance(part, _Reduced) for part in parts) or (
        reduction and results != [(reduction, i) for i in range(len(reduction.sources))]
    ):
        raise ValueError(f"in {name}, a reduction must be the whole result: use another compute")
    return tuple(stage.outputs) if isinstance(result, list | tuple) else stage.outputs[0]


def _build(builder: _Builder, stage: _stages.Compute, name: str) -> None:
    reduction = stage.reduction
    axes = list(zip(stage.variables, stage.outputs[0].shape, strict=True))
    axes += [(axis.var, axis.extent) for axis in reduction.axes] if reduction else []
    with contextlib.ExitStack() as scopes:
        loops = [Var(f"i{depth}") for depth in range(len(axes))]
        for loop, (variable, extent) in zip(loops, axes, strict=True):
            scopes.enter_context(builder.loop(loop, _expr.convert(extent)))
            # The extent of a later axis may use it.
            builder.define(variable, builder.look_up(loop))
        block = scopes.enter_context(builder.block(name))
        block.annotations |= stage.attrs
        for depth, (variable, extent) in enumerate(axes):
            is_reduce = depth >= len(stage.variables)
            builder.iterator(block, variable, is_reduce, _expr.convert(extent), loops[depth])

        elements = [output[stage.variables] for output in stage.outputs]
        values = stage.body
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
    parameters = _as_list(ops)
    seen: set[int] = set()
    for each in parameters:
        if not isinstance(each, Tensor | Var) or id(each) in seen:
            raise ValueError(f"expected distinct tensors and variables, and got {each!r}")
        seen.add(id(each))
    stages = _stages.sort([each for each in parameters if isinstance(each, Tensor)])
    computes = [stage for stage in stages if isinstance(stage, _stages.Compute)]
    builder: _Builder
    if len(computes) < len(stages):
        # An operator has made a composite op, which only the compiler can take apart.
        builder = _LinalgBuilder(_Location.of_caller())
        builder.build(parameters, {})
    else:
        builder = _Builder(_Location.of_caller())
        for parameter in parameters:
            builder.add_parameter(parameter)
        _build_all(builder, computes)
    builder.attributes = {"global_symbol": "main", "tir.noalias": True}
    return builder.finish("main")


def _build_all(builder: _Builder, stages: Sequence[_stages.Compute]) -> None:
    for stage in stages:
        builder.place = stage.place
        for tensor in stage.inputs:
            if tensor._stage is None and id(tensor) not in builder.values:
                raise builder.error(f"{stage.name} reads {tensor.name}, which is no parameter")
        for output in stage.outputs:
            if id(output) not in builder.values:
                builder.allocate(output)
    # For each name that is taken, the last number that was put after it.
    taken: dict[str, int] = {}
    for stage in stages:
        builder.place, name = stage.place, stage.name
        while name in taken:
            taken[stage.name] += 1
            name = f"{stage.name}_{taken[stage.name]}"
        taken[name] = 0
        try:
            _build(builder, stage, name)
        except RecursionError:
            raise builder.error(f"{name} is nested too deeply: use several computes") from None
