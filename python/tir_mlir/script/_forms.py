"""What the functions of `T` return, for the parser to act on."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._front.expr import Buffer, PrimExpr, Region


@dataclass(eq=False)
class Handle:
    """A parameter that `T.match_buffer` has yet to describe."""

    name: str
    position: int


@dataclass(eq=False)
class BufferType:
    """A size in `shape` may be the name of a size, or an expression in such names."""

    shape: Sequence[Any]
    dtype: str


@dataclass(eq=False)
class Match:
    handle: Handle
    type: BufferType


@dataclass(eq=False)
class Allocation:
    buffer: Buffer


@dataclass(eq=False)
class Loop:
    begin: PrimExpr
    end: PrimExpr
    step: int = 1
    # As tir spells it.
    kind: str = ""
    annotations: Mapping[str, object] | None = None


@dataclass(eq=False)
class Grid:
    loops: list[Loop]


@dataclass(eq=False)
class Axis:
    is_reduce: bool
    binding: PrimExpr
    begin: PrimExpr | None = None
    # None for that of the loop that `binding` is.
    end: PrimExpr | None = None


@dataclass(eq=False)
class Block:
    name: str


class Init:
    pass


@dataclass(eq=False)
class Where:
    condition: PrimExpr


@dataclass(eq=False)
class Declaration:
    verb: str
    regions: list[Region]


@dataclass(eq=False)
class Attributes:
    of_block: bool
    entries: Mapping[str, object]


@dataclass(eq=False)
class Check:
    condition: PrimExpr
    # None for an assumption.
    message: str | None
    values: list[PrimExpr] = field(default_factory=list)


@dataclass(eq=False)
class Definition:
    """The syntax of a Python function, and the names that it sees."""

    node: ast.FunctionDef
    file: str
    names: Mapping[str, Any]


@dataclass(eq=False)
class Macro:
    definition: Definition
    is_hygienic: bool

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        raise TypeError("a macro can be called only from TVMScript")


class Ended:
    """Stands for a name whose loop, branch or block has ended."""


@dataclass(eq=False)
class Meta:
    value: Any
