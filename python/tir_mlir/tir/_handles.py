"""What the methods of a schedule take and give."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, SupportsIndex

from .. import _core
from .._core import BlockRV, LoopRV
from ..error import ScheduleError


class ExprRV(int):
    """An integer that was drawn. Where it is a factor or an annotation, the trace shows that."""

    _number: _core.Number

    @classmethod
    def _of(cls, number: _core.Number) -> Self:
        drawn = cls(number.value)
        drawn._number = number
        return drawn

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class BufferInfo(NamedTuple):
    """A buffer of a block. A size that is not constant is None."""

    name: str
    shape: tuple[int | None, ...]
    dtype: str

    @property
    def buffer(self) -> BufferInfo:
        """Itself, where TVM has a region of a buffer."""
        return self


class IteratorInfo(NamedTuple):
    var: str
    extent: int | None
    is_reduce: bool

    @property
    def iter_type(self) -> int:
        """TVM's number for the kind."""
        return 2 if self.is_reduce else 0


@dataclass(frozen=True)
class LoopInfo:
    """A loop as it was when `Schedule.get` was called. A dynamic extent is None."""

    loop_var: str
    extent: int | None
    kind: str
    thread_binding: str | None
    annotations: dict[str, Any]
    min: int = 0


@dataclass(frozen=True)
class BlockInfo:
    """A block as it was when `Schedule.get` was called."""

    name_hint: str
    iter_vars: list[IteratorInfo]
    reads: list[BufferInfo]
    writes: list[BufferInfo]
    has_init: bool
    annotations: dict[str, Any]


def to_block_info(fields: dict[str, Any]) -> BlockInfo:
    return BlockInfo(
        fields.get("name_hint", "root"),
        [IteratorInfo(*each) for each in fields.get("iter_vars", [])],
        [BufferInfo(*each) for each in fields.get("reads", [])],
        [BufferInfo(*each) for each in fields.get("writes", [])],
        fields.get("has_init", False),
        fields["annotations"],
    )


def to_loop(loop: object) -> LoopRV:
    if not isinstance(loop, LoopRV):
        raise TypeError(f"expected a loop from get_loops, and got {type(loop).__name__}")
    return loop


def to_integer(number: SupportsIndex, what: str, least: int = -(2**63)) -> int:
    value = operator.index(number)
    if not least <= value < 2**63:
        raise ScheduleError(f"{what} must be from {least} to 2**63 - 1, and is {value}")
    return value


def to_integers(numbers: Any, what: str) -> list[int]:
    return [to_integer(number, f"each of {what}") for number in to_list(numbers, what)]


def to_list(items: Any, what: str) -> list[Any]:
    if isinstance(items, str | BlockRV) or not hasattr(items, "__iter__"):
        raise TypeError(f"{what} must be a list, and is {items!r}")
    return list(items)


def to_factors(factors: Any) -> list[_core.Number | None]:
    def convert(factor: Any) -> _core.Number | None:
        if isinstance(factor, ExprRV):
            return factor._number
        return None if factor is None else _core.Number(to_integer(factor, "a factor", 1))

    return [convert(factor) for factor in to_list(factors, "factors")]


def to_scope(name: str) -> _core.Scope:
    # Lowering decides whether shared memory is dynamic.
    name = "shared" if name == "shared.dyn" else name
    if name not in ("global", "shared", "local"):
        raise ScheduleError(f"the scope {name!r} is not supported: use global, shared or local")
    return _core.Scope[name.upper()]
