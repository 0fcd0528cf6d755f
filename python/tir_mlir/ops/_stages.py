"""The forms of `te.compute` that the definitions share."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import te
from .._front import dtypes
from .._graph.symbols import get_hint
from ._arguments import Shape, broadcast_operands, promote

# The subscripts of an element.
At = tuple[Any, ...]
# Over more terms, the errors of one float32 sum can add up to 1e-4. Each lane has its own sum.
_MAX_TERMS, _LANES = 4096, 16


def widen(dtype: str) -> str:
    """The type to compute in."""
    return "float32" if dtypes.is_float(dtype) and dtypes.bits(dtype) < 32 else dtype


def read(tensor: te.Tensor, at: Sequence[Any], dtype: str | None = None) -> Any:
    """An element of `tensor` as it broadcasts, in `dtype` or else in the type to compute in."""
    own = at[len(at) - tensor.ndim :]
    places = [0 if _is_one(size) else i for size, i in zip(tensor.shape, own, strict=True)]
    return te.cast(tensor[places], dtype or widen(tensor.dtype))


def _is_one(size: Any) -> bool:
    return bool(get_hint(size) == 1 and size == 1)


def put(at: Sequence[Any], dim: int, *items: Any) -> At:
    """`at`, with `items` in place of the one at `dim`."""
    return (*at[:dim], *items, *at[dim + 1 :])


def tabulate(
    name: str, shape: Sequence[Any], element: Callable[[At], Any], dtype: str
) -> te.Tensor:
    is_empty = any(get_hint(size) == 0 and size == 0 for size in shape)
    result: te.Tensor = te.compute(
        shape, lambda *at: te.cast(0 if is_empty else element(at), dtype), name
    )
    return result


def convert(name: str, tensor: te.Tensor, dtype: str) -> te.Tensor:
    if tensor.dtype == dtype:
        return tensor
    return tabulate(name, tensor.shape, lambda at: tensor[at], dtype)


def reduce(
    name: str,
    shape: Sequence[Any],
    extents: Sequence[Any],
    term: Callable[[At, At], Any],
    dtype: str,
    reducer: Callable[..., Any] = te.sum,
    start: Any = 0,
) -> te.Tensor:
    """At each `at` of `shape`, `start` joined with `term(at, k)` for each `k` of `extents`."""
    if any(size == 0 for size in (*extents, *shape)):
        return tabulate(name, shape, lambda at: start, dtype)
    if not extents:
        return tabulate(name, shape, lambda at: term(at, ()), dtype)
    axes = tuple(te.reduce_axis((0, extent), f"k{dim}") for dim, extent in enumerate(extents))
    result: te.Tensor = te.compute(
        shape, lambda *at: reducer(te.cast(term(at, axes), dtype), axis=axes, init=start), name
    )
    return result


def get_least(dtype: str) -> float:
    return -math.inf if dtypes.is_float(dtype) else dtypes.limits(dtype)[0]


class Rows:
    """An array's elements, in the groups that a reduction over `axes` joins."""

    def __init__(self, shape: Shape, axes: Sequence[int]) -> None:
        self.axes = sorted(axes)
        self.kept = [dim for dim in range(len(shape)) if dim not in axes]
        self.shape = tuple(shape[dim] for dim in self.kept)
        self.extents = tuple(shape[dim] for dim in self.axes)
        self.length = math.prod(self.extents)
        is_along_vectors = len(shape) - 1 in self.axes and get_hint(shape[-1]) >= _LANES
        self._longest = _MAX_TERMS * (_LANES if is_along_vectors else 1)

    def get_sum_dtype(self, dtype: str) -> str:
        return "float64" if dtype == "float32" and self.length > self._longest else dtype

    def get_row(self, at: At) -> At:
        return tuple(at[dim] for dim in self.kept)

    def merge(self, row: At, k: At) -> At:
        """The subscripts of the element at `k` in `row`."""
        places = dict(zip(self.kept + self.axes, row + k, strict=True))
        return tuple(places[dim] for dim in range(len(places)))

    def reduce(self, name: str, term: Callable[[At], Any], dtype: str, *more: Any) -> te.Tensor:
        """`more` is the reducer and the start, for anything but a sum."""

        def get_term(row: At, k: At) -> Any:
            return term(self.merge(row, k))

        if not more and self.get_sum_dtype(dtype) != dtype:
            sums = reduce(name, self.shape, self.extents, get_term, "float64")
            return convert(f"{name}_round", sums, dtype)
        return reduce(name, self.shape, self.extents, get_term, dtype, *more)


def pointwise(
    name: str,
    function: Callable[..., Any],
    *,
    as_float: bool = False,
    compares: bool = False,
    wraps: bool = False,
    **operands: Any,
) -> te.Tensor:
    """`function` of the elements of `operands`, which broadcast and get one type.

    It `wraps` if the low bits of its result depend only on the low bits of the operands.
    """
    dtype = promote(list(operands.values()))
    dtype = "float32" if as_float and not dtypes.is_float(dtype) else dtype
    numbers = {key: x for key, x in operands.items() if not isinstance(x, te.Tensor)}
    common = dtype
    for key, number in numbers.items():
        if dtypes.holds(dtype, number):
            continue
        if not dtypes.holds("int64", get_hint(number)):
            raise ValueError(f"{key} is {number}, which neither {dtype} nor int64 holds")
        if not wraps and not dtypes.holds("int64", dtypes.limits(dtype)[1]):
            raise ValueError(f"{key} is {number}, which {dtype} does not hold")
        common = "int64"

    def get(operand: Any, at: At) -> Any:
        if isinstance(operand, te.Tensor):
            # One with no dimensions is like a number, and may be too large for a half.
            is_rounded = compares or operand.ndim > 0
            return te.cast(
                read(operand, at, common if is_rounded else widen(common)), widen(common)
            )
        # So that a float16 made from 0.1 equals 0.1.
        return te.cast(te.cast(operand, common) if compares else operand, widen(common))

    def element(at: At) -> Any:
        return function(*(get(operand, at) for operand in operands.values()))

    return tabulate(name, broadcast_operands(operands), element, "bool" if compares else dtype)


def surround(
    name: str, tensor: te.Tensor, margins: Sequence[tuple[Any, Any]], value: Any
) -> te.Tensor:
    """`tensor` with `value` before and after its last dimensions. A negative margin cuts."""
    margins = [(0, 0)] * (tensor.ndim - len(margins)) + list(margins)
    if all(before == 0 and after == 0 for before, after in margins):
        return tensor

    def element(at: At) -> Any:
        inner = [i - before for i, (before, _) in zip(at, margins, strict=True)]
        tests = []
        for i, size, (before, after) in zip(inner, tensor.shape, margins, strict=True):
            tests += [i >= 0] * bool(before > 0) + [i < size] * bool(after > 0)
        if any(size == 0 for size in tensor.shape):
            return value
        outside = te.cast(value, tensor.dtype)
        return te.if_then_else(te.all(*tests), tensor[inner], outside) if tests else tensor[inner]

    shape = [size + sum(margin) for size, margin in zip(tensor.shape, margins, strict=True)]
    return tabulate(name, shape, element, tensor.dtype)
