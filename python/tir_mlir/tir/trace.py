"""The record of a schedule."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import _core, _display
from ..error import ScheduleError

if TYPE_CHECKING:
    from .schedule import Schedule

__all__ = ["Trace"]

_ROOT = 0
_INFERRED_FACTOR = -1
_GIVE_BLOCKS = {"get_block", "cache_read", "cache_write", "decompose_reduction"}
_GIVE_LISTS = {"get_loops", "split"}
# The keywords of each method's handles. Those that are not listed go by position.
_KEYWORDS = {
    "get_loops": ["block"],
    "split": ["loop"],
    "compute_at": ["block", "loop"],
    "reverse_compute_at": ["block", "loop"],
    "cache_read": ["block", "at"],
    "cache_write": ["block", "at"],
    "decompose_reduction": ["block", "loop"],
    "parallel": ["loop"],
    "vectorize": ["loop"],
    "unroll": ["loop"],
}


def _to_keywords(primitive: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes of a transform op as the arguments of a method."""
    keywords: dict[str, Any] = {}
    for name, value in attributes.items():
        if name == "factors":
            keywords[name] = [None if factor == _INFERRED_FACTOR else factor for factor in value]
        elif name == "scope":
            keywords["storage_scope"] = _core.Scope(value).name.lower()
        elif name == "index":
            keywords[f"{primitive.removeprefix('cache_')}_buffer_index"] = value
        else:
            keywords["func_name" if name == "function" else name] = value
    return keywords


def _spell(value: object) -> str:
    text = repr(value)
    is_plain = isinstance(value, str) and text[0] == "'" and '"' not in text
    return f'"{text[1:-1]}"' if is_plain else text


class Trace:
    """The accepted steps of a schedule, as they were when `sch.trace` was read."""

    def __init__(self, _schedule: _core.Schedule, /) -> None:
        self._schedule = _schedule
        self._steps = [
            (primitive, [i for i in inputs if i != _ROOT], _to_keywords(primitive, given), outputs)
            for primitive, inputs, given, outputs in _schedule.steps()
        ]

    def as_python(self, remove_postproc: bool = False) -> list[str]:
        """A line for each step."""
        names: dict[int, str] = {}
        lines = []
        for primitive, inputs, keywords, outputs in self._steps:
            arguments = [names[handle] for handle in inputs]
            if primitive in _KEYWORDS:
                arguments = [
                    f"{k}={a}" for k, a in zip(_KEYWORDS[primitive], arguments, strict=False)
                ]
            arguments += [f"{keyword}={_spell(value)}" for keyword, value in keywords.items()]
            for handle in outputs:
                names[handle] = f"{'b' if primitive in _GIVE_BLOCKS else 'l'}{len(names)}"
            results = ", ".join(names[handle] for handle in outputs)
            results += "," * (primitive in _GIVE_LISTS and len(outputs) == 1)
            lines.append(f"{results}{' = ' * bool(results)}sch.{primitive}({', '.join(arguments)})")
        return lines

    def __repr__(self) -> str:
        body = "".join(f"    {line}\n" for line in self.as_python() or ["pass"])
        return f"# from tir_mlir import tir\ndef apply_trace(sch: tir.Schedule) -> None:\n{body}"

    def show(self, style: str | None = None, black_format: bool = False) -> None:
        _display.show(repr(self), style)

    def mlir(self) -> str:
        """As a transform script, for `tir-opt` or `tir-run --schedule`."""
        return self._schedule.print_trace()

    def apply_to_schedule(self, sch: Schedule, remove_postproc: bool = False) -> None:
        """Repeat the steps on `sch`. If one is refused, `sch` is left as it was."""
        working = sch.copy()
        handles: dict[int, object] = {}
        for primitive, inputs, keywords, outputs in self._steps:
            given = [handles[handle] for handle in inputs]
            if primitive in _KEYWORDS:
                result = getattr(working, primitive)(
                    **dict(zip(_KEYWORDS[primitive], given, strict=False)), **keywords
                )
            else:
                result = getattr(working, primitive)(*given, **keywords)
            results = result if primitive in _GIVE_LISTS else [result] * len(outputs)
            if len(results) != len(outputs):
                raise ScheduleError(
                    f"{primitive} gives {len(results)} result(s) here, not {len(outputs)}"
                )
            handles |= zip(outputs, results, strict=True)
        sch._core = working._core
