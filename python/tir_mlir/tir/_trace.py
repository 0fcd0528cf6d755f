"""The record of a schedule."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from .. import _core, _display
from ..error import ScheduleError
from ._index_map import IndexMap
from ._intrinsic import to_name

__all__ = ["Instruction", "Trace"]

_ROOT = 0
_INFERRED_FACTOR, _DRAWN_FACTOR = -1, -(2**63)
_GIVE_LISTS = {
    *("get_loops", "get_child_blocks", "get_producers", "get_consumers", "get_output_blocks"),
    *("split", "loop_partition", "sample_perfect_tile"),
}
_TAKE_ANY_NUMBER = {"fuse", "reorder", "merge"}
# The keywords of the handles, where they are not "block" and then "loop".
_HANDLES = {
    **dict.fromkeys(["split", "loop_partition", "rfactor", "sample_perfect_tile"], ("loop",)),
    **dict.fromkeys(["parallel", "vectorize", "unroll", "bind"], ("loop",)),
    **dict.fromkeys(["get_child_blocks", "add_unit_loop", "tensorize"], ("block_or_loop",)),
    **dict.fromkeys(["annotate", "unannotate"], ("block_or_loop", "ann_val")),
    **dict.fromkeys(["cache_read", "cache_write"], ("block", "at")),
    "get_output_blocks": ("scope_block",),
    "fuse_reduction_epilogue": ("reduction_block", "epilogue_block"),
    "blockize": ("target",),
}
_INDICES = {"cache_read": "read_buffer_index", "cache_write": "write_buffer_index"}


@dataclass(frozen=True)
class _Handle:
    """What an earlier step gave."""

    number: int
    letter: str


@dataclass(frozen=True, eq=False)
class Instruction:
    """One step. `name` is that of its method."""

    name: str
    _positional: list[_Handle]
    _keywords: dict[str, Any]
    _outputs: list[_Handle]


def _to_keywords(primitive: str, inputs: list[_Handle], given: dict[str, Any]) -> dict[str, Any]:
    """The operands and attributes of a transform op as the arguments of a method."""
    keywords: dict[str, Any] = dict(
        zip(_HANDLES.get(primitive, ("block", "loop")), inputs, strict=False)
    )
    drawn = iter(inputs[1:])
    for name, value in given.items():
        if name == "factors":
            keywords[name] = [
                next(drawn) if x == _DRAWN_FACTOR else None if x == _INFERRED_FACTOR else x
                for x in value
            ]
        elif name == "scope":
            keywords["storage_scope"] = _core.Scope(value).name.lower()
        elif name == "index" and primitive in ("reindex", "transform_layout"):
            keywords["buffer"] = ("write" if "is_write" in given else "read", value)
        elif name == "index":
            keywords[_INDICES.get(primitive, "buffer_index")] = value
        elif name == "index_map":
            keywords[name] = IndexMap(value.removeprefix("affine_map<").removesuffix(">"))
        elif name == "max_innermost_factor":
            keywords |= {"n": len(given["decision"]), name: value}
        elif name != "is_write":
            keywords["func_name" if name == "function" else name] = value
    if primitive == "blockize" and (len(inputs) > 1 or inputs[0].letter == "b"):
        keywords["target"] = inputs
    return keywords


def _fill(value: Any, handles: Mapping[_Handle, object]) -> Any:
    if isinstance(value, list):
        return [_fill(item, handles) for item in value]
    return handles[value] if isinstance(value, _Handle) else value


def _spell(value: Any, names: Mapping[_Handle, str]) -> str:
    if isinstance(value, list | tuple):
        items = ", ".join(_spell(item, names) for item in value)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    text = names[value] if isinstance(value, _Handle) else repr(value)
    is_plain = isinstance(value, str) and text[0] == "'" and '"' not in text
    return f'"{text[1:-1]}"' if is_plain else text


class _Schedule(Protocol):
    """A `tir.Schedule`, which has a method for each primitive."""

    _core: _core.Schedule


class Trace:
    """The accepted steps of a schedule, as they were when `sch.trace` was read."""

    insts: list[Instruction]

    def __init__(self, _schedule: _core.Schedule, /) -> None:
        self._schedule: _core.Schedule | None = _schedule
        handles = [_Handle(*each) for each in enumerate(_schedule.handle_letters())]
        self.insts = []
        for primitive, numbers, given, outputs in _schedule.steps():
            inputs = [handles[number] for number in numbers if number != _ROOT]
            positional, named = (inputs, []) if primitive in _TAKE_ANY_NUMBER else ([], inputs)
            keywords = _to_keywords(primitive, named, given)
            self.insts.append(
                Instruction(primitive, positional, keywords, [handles[n] for n in outputs])
            )

    @property
    def decisions(self) -> dict[Instruction, Any]:
        """What each sampling step drew."""
        sampling = (step for step in self.insts if step.name.startswith("sample_"))
        return {step: copy.copy(step._keywords["decision"]) for step in sampling}

    def with_decision(
        self, inst: Instruction, decision: object, remove_postproc: bool = False
    ) -> Trace:
        """A trace in which the sampling step `inst` decides otherwise. None draws anew."""
        if inst not in self.decisions:
            raise ValueError("expected a sampling step of this trace")
        changed = replace(inst, _keywords=inst._keywords | {"decision": decision})
        other = copy.copy(self)
        other.insts = [changed if step is inst else step for step in self.insts]
        other._schedule = None
        return other

    def as_python(self, remove_postproc: bool = False) -> list[str]:
        """A line for each step."""
        names: dict[_Handle, str] = {}
        lines = []
        for step in self.insts:
            arguments = [names[handle] for handle in step._positional]
            for keyword, value in step._keywords.items():
                shown = to_name(value) if keyword == "tensor_intrin" else value
                arguments.append(f"{keyword}={_spell(shown, names)}")
            for handle in step._outputs:
                names[handle] = f"{handle.letter}{len(names)}"
            results = ", ".join(names[handle] for handle in step._outputs)
            results += "," * (step.name in _GIVE_LISTS and len(step._outputs) == 1)
            lines.append(f"{results}{' = ' * bool(results)}sch.{step.name}({', '.join(arguments)})")
        return lines

    def __repr__(self) -> str:
        body = "".join(f"    {line}\n" for line in self.as_python() or ["pass"])
        return f"# from tir_mlir import tir\ndef apply_trace(sch: tir.Schedule) -> None:\n{body}"

    def show(self, style: str | None = None, black_format: bool = False) -> None:
        _display.show(repr(self), style)

    def mlir(self) -> str:
        """As a transform script, for `tir-opt` or `tir-run --schedule`."""
        if self._schedule is None:
            raise ValueError("apply this trace to a schedule first, and print the trace of that")
        return self._schedule.print_trace()

    def apply_to_schedule(self, sch: _Schedule, remove_postproc: bool = False) -> None:
        """Repeat the steps on `sch`. If one is refused, `sch` is left as it was."""
        working = copy.copy(sch)
        working._core = sch._core.copy()
        handles: dict[_Handle, object] = {}
        for step in self.insts:
            result = getattr(working, step.name)(
                *_fill(step._positional, handles),
                **{keyword: _fill(value, handles) for keyword, value in step._keywords.items()},
            )
            results = result if step.name in _GIVE_LISTS else [result] * len(step._outputs)
            if len(results) != len(step._outputs):
                raise ScheduleError(
                    f"{step.name} gives {len(results)} result(s) here, not {len(step._outputs)}"
                )
            handles |= zip(step._outputs, results, strict=True)
        sch._core = working._core
