"""Reading the arguments of operators, as PyTorch does."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

from .. import te
from .._front import dtypes
from .._graph.symbols import get_hint

# Each size is an int, or a symbol that computes like one.
Shape = tuple[Any, ...]
# What `to_ints` takes.
Ints = int | Sequence[int]


def to_int(value: Any, name: str, least: int | None = None) -> int:
    """The compiled code relies on its value."""
    if not isinstance(get_hint(value), int):
        got = "an array" if isinstance(value, te.Tensor) else repr(get_hint(value))
        raise TypeError(f"{name} takes integers, and got {got}")
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, and is {value}")
    return operator.index(value)


def to_ints(value: Any, name: str, count: int, least: int) -> tuple[int, ...]:
    """One number stands for `count` of it."""
    given = list(value) if isinstance(value, tuple | list) else [value]
    if len(given) not in (1, count):
        raise ValueError(f"{name} must be one integer or {count}, and has {len(given)}")
    return tuple(to_int(each, name, least) for each in given) * (count // len(given))


def to_sizes(value: Any, name: str) -> Shape:
    """They may stay symbolic."""
    sizes = tuple(value) if isinstance(value, tuple | list) else (value,)
    for size in sizes:
        if not isinstance(get_hint(size), int):
            to_int(size, name)
    return sizes


def to_axis(dim: Any, rank: int, name: str = "dim") -> int:
    """An array with no dimensions counts as having one."""
    number, count = to_int(dim, name), max(rank, 1)
    if not -count <= number < count:
        raise IndexError(f"{name} is {number}, and must be from {-count} to {count - 1}")
    return number % count


def to_axes(dim: Any, rank: int, name: str = "dim") -> list[int]:
    given = dim if isinstance(dim, tuple | list) else [dim]
    axes = [to_axis(each, rank, name) for each in given]
    if len(set(axes)) != len(axes):
        raise ValueError(f"{name} names a dimension twice: {tuple(given)}")
    return axes[:rank]


def to_dtype(dtype: object) -> str:
    try:
        return dtypes.normalize(dtype)
    except TypeError as error:
        raise TypeError(f"dtype: {error}") from None


def require_rank(name: str, tensor: te.Tensor, least: int, most: int | None = None) -> None:
    if tensor.ndim < least or (most is not None and tensor.ndim > most):
        wanted = (
            f"at least {least}" if most is None else " or ".join(map(str, sorted({least, most})))
        )
        raise ValueError(f"{name} must have {wanted} dimension(s), and has shape {tensor.shape}")


def require_shape(name: str, tensor: te.Tensor | None, shape: Sequence[Any]) -> None:
    if tensor is not None and tensor.shape != tuple(shape):
        raise ValueError(f"{name} must have shape {tuple(shape)}, and has {tensor.shape}")


def require_one_dtype(**tensors: te.Tensor | None) -> str:
    (first, dtype), *rest = ((name, x.dtype) for name, x in tensors.items() if x is not None)
    for name, other in rest:
        if other != dtype:
            raise TypeError(f"{name} is of {other}, and {first} of {dtype}: use ops.cast")
    return dtype


def broadcast(shapes: Mapping[str, Shape]) -> Shape:
    result = []
    for dim in range(-max(map(len, shapes.values()), default=0), 0):
        sizes = {name: shape[dim] for name, shape in shapes.items() if len(shape) >= -dim}
        widest = max(sizes, key=lambda name: get_hint(sizes[name]) != 1)
        for name, size in sizes.items():
            # The test that the hints pass comes first, so that it is the only guard.
            wanted = sizes[widest] if get_hint(size) == get_hint(sizes[widest]) else 1
            if size != wanted:
                raise ValueError(
                    f"{name} of shape {shapes[name]} does not broadcast with {widest} of shape "
                    f"{shapes[widest]}"
                )
        result.append(sizes[widest])
    return tuple(result)


def broadcast_operands(operands: Mapping[str, Any]) -> Shape:
    """Numbers among them fit any shape."""
    return broadcast({name: x.shape for name, x in operands.items() if isinstance(x, te.Tensor)})


def promote(operands: Sequence[Any]) -> str:
    """Arrays with dimensions decide, then those without, and then numbers.

    A later group counts only if it has a higher kind: integers over bools, and floats over both.
    """
    defaults = {bool: "bool", int: "int64", float: "float32"}
    groups: list[list[str]] = [[], [], []]
    for each in operands:
        if isinstance(each, te.Tensor):
            groups[each.ndim == 0].append(each.dtype)
        else:
            groups[2].append(defaults[type(get_hint(each))])
    found = [functools.reduce(dtypes.promote_arrays, group) for group in groups if group]
    return max(found, key=lambda dtype: (dtypes.is_float(dtype), dtype != "bool"))
