"""What a subscript of a traced value does with arrays of indices, and on the left of `=`."""

import math
from collections.abc import Sequence
from typing import Any

from .. import te
from .._front import dtypes
from .._front.expr import Checked, Var
from .._graph import values
from .._graph.trace import Trace, active
from ._arguments import Shape, broadcast
from ._registry import ALL, AnyTensor, Operator
from ._stages import At, read, tabulate


def check_indices(name: str, indices: te.Tensor, count: Any, text: str, wraps: bool) -> te.Tensor:
    """`indices` as int64. One that is not below `count` fails the call, with both in `text`.

    So does one below 0, unless it `wraps` to a place that is counted from the end.
    """

    def check(at: At) -> Any:
        index, limit = te.cast(indices[at], "int64"), te.cast(count, "int64")
        is_inside = (index >= (-limit if wraps else 0)) & (index < limit)
        place = te.Select(index < 0, index + limit, index) if wraps else index
        return Checked(place, is_inside, text, [index, limit])

    return tabulate(name, indices.shape, check, "int64")


def clamp_index(index: Any, count: Any) -> Any:
    """It changes no index that was checked, and lets the compiler see that it is in bounds."""
    return te.min(te.max(te.cast(index, "index"), 0), count - 1)


class _Selection:
    """The elements of `input` that arrays pick. A dimension whose array is None stays whole."""

    def __init__(self, input: te.Tensor, arrays: Sequence[Any]) -> None:
        given = {dim: each for dim, each in enumerate(arrays) if each is not None}
        for each in given.values():
            if not isinstance(each, te.Tensor) or not dtypes.is_integer(each.dtype):
                raise TypeError("an array in a subscript must be of integers: or use ops.where")
            if each.dtype == "uint8":
                raise TypeError("PyTorch takes uint8 in a subscript for a mask: cast it to int32")
        self._picked = broadcast({f"subscript {dim}": each.shape for dim, each in given.items()})
        self._whole = [dim for dim in range(input.ndim) if dim not in given]
        # As in PyTorch, the arrays' dimensions come first unless only numbers stand between the
        # arrays. One with no dimensions counts as a number.
        spread = [dim for dim, each in given.items() if each.ndim]
        places = {sum(other < dim for other in self._whole) for dim in spread}
        self._start = min(places) if len(places) == 1 else 0
        sizes = tuple(input.shape[dim] for dim in self._whole)
        self.shape: Shape = sizes[: self._start] + self._picked + sizes[self._start :]
        self._indices = {}
        for dim, each in given.items():
            size = input.shape[dim]
            if size == 0 and math.prod(self._picked) != 0:
                raise IndexError(f"dimension {dim} is empty")
            text = "the index {} is outside a dimension of size {}"
            self._indices[dim] = check_indices("subscript_check", each, size, text, True), size

    def locate(self, at: At) -> At:
        end = self._start + len(self._picked)
        places = dict(zip(self._whole, at[: self._start] + at[end:], strict=True))
        for dim, (indices, size) in self._indices.items():
            places[dim] = clamp_index(read(indices, at[self._start : end]), size)
        return tuple(places[dim] for dim in range(len(places)))


def _get_trace() -> Trace:
    trace = active.get()
    if not trace:
        raise ValueError("this traced value is of a capture that has ended")
    return trace


def subscript(input: te.Tensor, arrays: Sequence[Any]) -> te.Tensor:
    selection = _Selection(input, arrays)
    result = tabulate(
        "gather", selection.shape, lambda at: input[selection.locate(at)], input.dtype
    )
    if all(each is None or not each.ndim for each in arrays):
        _get_trace().views.add(result)
    return result


def assignment(input: te.Tensor, arrays: Sequence[Any], value: AnyTensor | float) -> te.Tensor:
    selection = _Selection(input, arrays)
    shape = selection.shape
    if isinstance(value, te.Tensor):
        spare = max(value.ndim - len(shape), 0)
        wanted = (1,) * spare + shape
        if broadcast({"the target": wanted, "the value": value.shape}) != wanted:
            raise ValueError(f"the value has shape {value.shape}, and the target only {shape}")
        source = tabulate("value", shape, lambda at: read(value, (0,) * spare + at), input.dtype)
    elif not dtypes.is_float(input.dtype) and not dtypes.holds(input.dtype, value):
        raise ValueError(f"the value is {value}, which {input.dtype} does not hold")
    else:
        source = tabulate("value", shape, lambda at: value, input.dtype)
    if any(size == 0 for size in shape):
        return source
    variables = [Var(f"i{dim}") for dim in range(len(shape))]
    at = variables, selection.locate(tuple(variables))
    return _get_trace().update(input, source, "the target", at)


for _each in (subscript, assignment):
    values.SUBSCRIPTS[_each.__name__] = Operator(
        _each, dtypes=ALL, samples=(), benchmark=None, reference=None
    )
