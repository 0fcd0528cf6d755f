"""Reductions. `dim` is a dimension, several, or None for all."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from ... import te
from ..._front import dtypes
from ..._graph.symbols import get_hint
from .._arguments import to_axes, to_dtype
from .._registry import ALL, NUMBERS, Random, Sample, define
from .._stages import At, Rows, get_least, read, tabulate, widen

Dims = int | Sequence[int] | None

_SAMPLES = [
    Sample(Random(3, 70), dim=-1),
    Sample(Random(5, 4, 19), dim=(0, 1), keepdim=True),
    Sample(Random(6, 7)),
]
_LARGE = Sample(Random(1024, 1024), dim=-1)


def _get_rows(input: te.Tensor, dim: Dims, needs_elements: bool = False) -> Rows:
    is_all = dim is None or (isinstance(dim, tuple | list) and not dim)
    rows = Rows(input.shape, range(input.ndim) if is_all else to_axes(dim, input.ndim))
    if needs_elements and rows.length == 0:
        raise ValueError(f"input has shape {input.shape}, and so no elements along dim")
    return rows


def _finish(
    rows: Rows,
    result: te.Tensor,
    keepdim: bool,
    dtype: str,
    then: Callable[[Any], Any] | None = None,
) -> te.Tensor:
    if not keepdim and result.dtype == dtype and not then:
        return result
    shape = list(rows.shape)
    for axis in rows.axes if keepdim else []:
        shape.insert(axis, 1)

    def element(at: At) -> Any:
        value = result[rows.get_row(at) if keepdim else at]
        return then(value) if then else value

    return tabulate(f"{result.name}_result", shape, element, dtype)


def _accumulate(
    name: str, input: te.Tensor, rows: Rows, dtype: object, *more: Any
) -> tuple[te.Tensor, str]:
    """The sums or the like, in the type to compute in; and the type of the result."""
    default = input.dtype if dtypes.is_float(input.dtype) or input.dtype == "uint64" else "int64"
    wanted = default if dtype is None else to_dtype(dtype)
    wide = "int64" if wanted == "bool" else widen(wanted)
    return rows.reduce(name, lambda at: read(input, at, wanted), wide, *more), wanted


def _keeping_uint64(method: str) -> Callable[..., Any]:
    """PyTorch's `method`, but for the int64 that it makes of a uint64."""

    def reference(input: Any, *more: Any, **options: Any) -> Any:
        result = getattr(input, method)(*more, **options)
        keeps = dtypes.normalize(input.dtype) == "uint64" and "dtype" not in options
        return result.to(input.dtype) if keeps else result

    return reference


@define(
    samples=[*_SAMPLES, Sample(Random(2, 0), 1), Sample(Random(), 0, dtype="float64")],
    benchmark=_LARGE,
    reference=_keeping_uint64("sum"),
    dtypes=ALL,
)
def sum(
    input: te.Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: object = None
) -> te.Tensor:
    """The sum. Unless `dtype` says otherwise, a uint64 stays that, as in NumPy, and other
    integers and bools give an int64.
    """
    rows = _get_rows(input, dim)
    sums, wanted = _accumulate("sum", input, rows, dtype)
    return _finish(rows, sums, keepdim, wanted)


@define(
    samples=[Sample(Random(3, 19, low=1, high=1.5), 1), Sample(Random(4, 19), 0, keepdim=True)],
    benchmark=Sample(Random(1024, 1024, low=0.99, high=1.01), -1),
    reference=_keeping_uint64("prod"),
    dtypes=ALL,
)
def prod(
    input: te.Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: object = None
) -> te.Tensor:
    """The product, with the types of `sum`."""
    rows, multiply = _get_rows(input, dim), te.comm_reducer(operator.mul, lambda _: 1, "prod")
    products, wanted = _accumulate("prod", input, rows, dtype, multiply, 1)
    return _finish(rows, products, keepdim, wanted)


def _mean_in_torch(input: Any, *more: Any, **options: Any) -> Any:
    return (input if input.is_floating_point() else input.float()).mean(*more, **options)


@define(
    samples=[*_SAMPLES, Sample(Random(2, 0), 1)],
    benchmark=_LARGE,
    reference=_mean_in_torch,
    dtypes=ALL,
)
def mean(
    input: te.Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: object = None
) -> te.Tensor:
    """The mean. That of integers or bools is a float32, unless `dtype` says otherwise."""
    default = input.dtype if dtypes.is_float(input.dtype) else "float32"
    wanted, rows = default if dtype is None else to_dtype(dtype), _get_rows(input, dim)
    if not dtypes.is_float(wanted):
        raise TypeError(f"dtype is {wanted}, and must be a float")
    sums, _ = _accumulate("mean", input, rows, wanted)
    return _finish(rows, sums, keepdim, wanted, lambda x: x / te.cast(rows.length, x.dtype))


def _find_extreme(name: str, input: te.Tensor, rows: Rows, is_greatest: bool) -> te.Tensor:
    wide = "int8" if input.dtype == "bool" else widen(input.dtype)
    greatest = math.inf if dtypes.is_float(wide) else dtypes.limits(wide)[1]
    reducer = (te.max, get_least(wide)) if is_greatest else (te.min, greatest)
    return rows.reduce(name, lambda at: read(input, at), wide, *reducer)


@define(samples=_SAMPLES, benchmark=_LARGE, dtypes=ALL)
def amax(input: te.Tensor, dim: Dims = None, keepdim: bool = False) -> te.Tensor:
    """The greatest element, or NaN if there is one."""
    rows = _get_rows(input, dim, needs_elements=True)
    return _finish(rows, _find_extreme("amax", input, rows, True), keepdim, input.dtype)


@define(samples=_SAMPLES, benchmark=_LARGE, dtypes=ALL)
def amin(input: te.Tensor, dim: Dims = None, keepdim: bool = False) -> te.Tensor:
    """The least element, or NaN if there is one."""
    rows = _get_rows(input, dim, needs_elements=True)
    return _finish(rows, _find_extreme("amin", input, rows, False), keepdim, input.dtype)


@define(
    samples=[_SAMPLES[0], Sample(Random(5, 19), 0, keepdim=True), _SAMPLES[2]],
    benchmark=_LARGE,
    dtypes=NUMBERS,
)
def argmax(input: te.Tensor, dim: int | None = None, keepdim: bool = False) -> te.Tensor:
    """The index of the first greatest element, or of the first NaN. With no `dim`, a flat one."""
    rows = _get_rows(input, dim, needs_elements=True)
    # Unlike one pass that carries a value and its index, each of these two runs in vectors.
    greatest = _find_extreme("argmax_max", input, rows, True)
    kind = "int32" if rows.length < 2**31 else "int64"
    nowhere = dtypes.limits(kind)[1]

    def term(at: At) -> Any:
        flat: Any = 0
        for axis in rows.axes:
            flat = flat * input.shape[axis] + at[axis]
        element = read(input, at)
        is_found = (element == greatest[rows.get_row(at)]) | te.isnan(element)
        return te.Select(is_found, te.cast(flat, kind), te.const(nowhere, kind))

    return _finish(rows, rows.reduce("argmax", term, kind, te.min, nowhere), keepdim, "int64")


@define(
    samples=[
        *_SAMPLES,
        *(Sample(Random(3, 19), p, 1) for p in (0, 1, 3, math.inf, -math.inf)),
    ],
    benchmark=_LARGE,
)
def norm(
    input: te.Tensor, p: float | str = "fro", dim: Dims = None, keepdim: bool = False
) -> te.Tensor:
    """The `p`-norm of the elements as a vector. "fro" is 2."""
    if p != "fro" and not isinstance(get_hint(p), int | float):
        raise ValueError(f'p must be a number or "fro", not {p!r}')
    order, wide = 2.0 if isinstance(p, str) else float(p), widen(input.dtype)
    rows = _get_rows(input, dim, needs_elements=order < 0 or order == math.inf)
    plans: dict[float, tuple[Any, ...]] = {
        0: (lambda x: x != 0, None),
        1: (te.abs, None),
        2: (lambda x: x * x, te.sqrt),
        math.inf: (te.abs, None, te.max, 0),
        -math.inf: (te.abs, None, te.min, math.inf),
    }
    general = (lambda x: abs(x) ** order, lambda x: x ** (1 / order))
    term, then, *reducer = plans.get(order, general)
    totals = rows.reduce("norm", lambda at: term(read(input, at)), wide, *reducer)
    return _finish(rows, totals, keepdim, input.dtype, then)
