"""Maps from subscripts to subscripts."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

from .._front import dtypes, expr
from ..error import ScheduleError

_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "floordiv": "floordiv", "floormod": "mod"}


def _spell(index: expr.PrimExpr, names: dict[int, str]) -> str:
    """`index` in the syntax of MLIR's affine maps."""
    if (number := expr.as_int(index)) is not None:
        return f"({number})"
    if id(index) in names:
        return names[id(index)]
    if index.op == "cast" and index.dtype in ("int32", "int64"):
        return _spell(index.operands[0], names)
    constants = [expr.as_int(operand) for operand in index.operands]
    if index.op == "ceildiv" and constants[1]:
        return _spell((index.operands[0] + constants[1] - 1) // constants[1], names)
    if (
        index.op not in _SYMBOLS
        or (index.op == "mul" and constants == [None, None])
        or (index.op in expr.DIVISIONS and (constants[1] or 0) < 1)
    ):
        raise ScheduleError(
            "a map may add and subtract, multiply by a constant, and take // and % by a "
            f"positive one; it has {index!r}"
        )
    return "(" + f" {_SYMBOLS[index.op]} ".join(_spell(x, names) for x in index.operands) + ")"


class IndexMap:
    """What `transform_layout` takes. It also takes the function itself."""

    # Memory is flat here, so a separator among a map's results is dropped.
    AXIS_SEPARATOR = "axis_separator"

    def __init__(self, _text: str, /) -> None:
        self._text = _text

    @staticmethod
    def from_func(
        mapping_function: Callable[..., Any],
        ndim: int | None = None,
        inverse_index_map: object = None,
        *,
        index_dtype: str = "int64",
    ) -> IndexMap:
        """The map that a function computes. `ndim` is needed if that takes `*indices`.

        An inverse is never trusted, so `inverse_index_map` is not used.
        """
        parameters = inspect.signature(mapping_function).parameters.values()
        count = sum(p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters)
        if any(p.kind == p.VAR_POSITIONAL for p in parameters):
            if ndim is None:
                raise TypeError("a function that takes *indices needs ndim")
            count = max(count, ndim)
        variables = [expr.Var(f"d{position}", "int64") for position in range(count)]
        results = mapping_function(*variables)
        names = {id(variable): variable.name for variable in variables}
        spelled = [
            _spell(expr.to_index(result), names)
            for result in (results if isinstance(results, Sequence) else [results])
            if not (isinstance(result, str) and result == IndexMap.AXIS_SEPARATOR)
        ]
        return IndexMap(f"({', '.join(names.values())}) -> ({', '.join(spelled)})")

    def map_indices(self, indices: Sequence[Any]) -> list[Any]:
        """Where `indices`, which may be NumPy arrays, are sent."""
        return list(eval(repr(self))(*indices))

    def __repr__(self) -> str:
        inputs, results = (side[1:-1] for side in self._text.split(" -> "))
        results = re.sub(r"\bmod\b", "%", results.replace("floordiv", "//"))
        return f"lambda {inputs}: [{results}]"


def to_map_text(given: IndexMap | Callable[..., Any], rank: int) -> str:
    return (given if isinstance(given, IndexMap) else IndexMap.from_func(given, rank))._text


def to_constant(pad_value: Any) -> str:
    """A number, or a function that gives one, as an attribute. None is the empty text."""
    if callable(pad_value):
        count = len(inspect.signature(pad_value).parameters)
        pad_value = pad_value(*(expr.Var(f"d{position}") for position in range(count)))
    if isinstance(pad_value, expr.PrimExpr) and not isinstance(pad_value, expr.Const):
        raise ScheduleError("pad_value must be a constant")
    return "" if pad_value is None else dtypes.attribute(pad_value)
