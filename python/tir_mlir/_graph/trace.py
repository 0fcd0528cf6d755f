"""Running a function on traced values, to get one tir function."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core, te
from .._front.builder import Builder
from .._source import Location
from ..ir._module import IRModule
from . import arrays, trees
from .constants import Constant, Constants
from .symbols import LEAST_SIZE, Scope, Symbol, Symbolic
from .values import Value, locate

# The IR names a call of an operator by its number, as a line of this file. So the compiled code is
# the same wherever the user's text has moved.
_FILE = "<graph>"

active: ContextVar[Trace | None] = ContextVar("trace", default=None)


@dataclass
class Result:
    """Stands for an output, in what a function returns."""

    position: int


@dataclass
class Places:
    """The operator and the user's line, for each line of `_FILE`."""

    calls: list[tuple[str, Location | None]]

    def translate(self, text: str) -> str:
        caller = Location.of_caller()

        def render(found: re.Match[str]) -> str:
            name, place = self.calls[int(found[1]) - 1]
            return (place or caller).render(found[2], f"{name}: {found[3]}")

        return re.sub(rf"{_FILE}:(\d+):\d+: (\w+): (.*)", render, text)


@dataclass
class Program:
    """Its `main` takes `numbers`, the inputs, `constants` and `outputs`."""

    text: str
    places: Places
    guards: list[Symbolic]
    numbers: list[Symbol]
    constants: list[Constant]
    device: int
    # The shape and the type of each.
    outputs: list[tuple[tuple[Any, ...], str]]
    # What the function returned, with a `Result` for each array.
    results: Any
    # Positions of inputs, each with that of the output that is to replace its elements.
    updates: list[tuple[int, int]]

    def get_module(self) -> IRModule:
        return IRModule._from_bytecode(_core.read(self.text.encode(), "<generated>", True))


class Trace:
    """One run of a function. With `shows_lines`, an error at run time is at its operator's line."""

    def __init__(self, name: str, kept: Constants, device: int, shows_lines: bool):
        self.scope = Scope()
        self.is_in_operator = False
        self._kept, self._device, self._shows_lines = kept, device, shows_lines
        self._places = Places([(name, None)])
        self._inputs: list[tuple[te.Tensor, Value]] = []
        # By where an array lies and what it held: the function may write it between two uses.
        self._constants: dict[tuple[arrays.Description, Constant], tuple[te.Tensor, Constant]] = {}
        self._met: set[arrays.Description] = set()
        self._updated: set[int] = set()

    def add_input(self, buffer: te.Tensor, view: te.Tensor) -> Value:
        self._stamp([view], 1)
        self._inputs.append((buffer, Value(view, self)))
        return self._inputs[-1][1]

    def unwrap(self, leaf: Any, name: str) -> Any:
        """A tensor of `te` for a traced value or an array. Anything else stays."""
        if isinstance(leaf, Value):
            if leaf._trace is not self:
                raise ValueError(f"{name} is a traced value from another capture")
            return leaf._tensor
        if isinstance(leaf, np.generic):
            return leaf.item()
        description = None if isinstance(leaf, te.Tensor) else arrays.describe(leaf, name)
        if description is None:
            return leaf
        now = self._kept.copy(leaf, description)
        if (description, now) not in self._constants:
            label = f"constant{len(self._constants)}"
            self._constants[description, now] = (
                te.placeholder(description.shape, description.dtype, label),
                now
                if description in self._met
                else self._kept.recall(leaf, description, now, name),
            )
            self._met.add(description)
        return self._constants[description, now][0]

    def wrap(self, results: Any, name: str) -> Any:
        """Traced values for what the operator called `name` has returned."""
        self._places.calls.append((name, Location.of_caller() if self._shows_lines else None))
        tensors = [leaf for _, leaf in trees.iterate(results) if isinstance(leaf, te.Tensor)]
        if not tensors:
            raise TypeError("its definition must return tensors of te")
        self._stamp(tensors, len(self._places.calls))
        return trees.convert(lambda x: Value(x, self) if isinstance(x, te.Tensor) else x, results)

    @staticmethod
    def _stamp(tensors: Sequence[te.Tensor], line: int) -> None:
        pending = list(tensors)
        while pending:
            operation = pending.pop()._operation
            if operation and operation.place.file != _FILE:
                operation.place = Location(_FILE, line, 1)
                pending += operation.inputs

    def update(self, old: te.Tensor, new: te.Tensor, name: str) -> None:
        """Have each call end by storing `new` in the argument that holds `old`."""
        for position, (_, value) in enumerate(self._inputs):
            if value._tensor is old:
                self._stamp([new], 1)
                value._tensor = new
                self._updated.add(position)
                return
        raise ValueError(f"{name} is updated in place, so it must be an argument of the graph")

    def run(self, function: Callable[[], Any]) -> Any:
        token = active.set(self)
        try:
            return function()
        finally:
            active.reset(token)

    def finish(self, returned: Any) -> Program:
        """The program that computes `returned`, and nothing that this does not need."""
        outputs: dict[te.Tensor, int] = {}

        def add_output(tensor: te.Tensor) -> int:
            if tensor._operation is None or tensor in outputs:
                source = tensor
                tensor = te.compute(source.shape, lambda *at: source[at], "copy")
                self._stamp([tensor], 1)
            return outputs.setdefault(tensor, len(outputs))

        def note(leaf: Any) -> Any:
            found = self.unwrap(leaf, "a result")
            if isinstance(found, te.Tensor):
                return Result(add_output(found))
            if not (found is None or isinstance(found, Symbolic | int | float | str)):
                raise locate(
                    TypeError,
                    f"{self._places.calls[0][0]} returns a {type(found).__name__}; a graph can "
                    "return arrays, numbers, strings and None, in tuples, lists and dicts",
                )
            return found

        results = trees.convert(note, returned)
        updates = [(at, add_output(self._inputs[at][1]._tensor)) for at in sorted(self._updated)]
        operations = te._sort(list(outputs))
        used = {tensor for operation in operations for tensor in operation.inputs}
        constants = {tensor: array for tensor, array in self._constants.values() if tensor in used}
        numbers = [symbol for symbol in self.scope.symbols if not symbol.is_size]

        builder = Builder(Location(_FILE, 1, 1))
        builder.attributes = {"global_symbol": "main", "tir.noalias": True}
        builder.constants = set(map(id, constants))
        buffers = [*(buffer for buffer, _ in self._inputs), *constants, *outputs]
        for parameter in list[Symbol | te.Tensor]([*numbers, *buffers]):
            builder.add_parameter(parameter)
        for symbol in self.scope.symbols:
            if symbol.is_size:
                least = te.const(LEAST_SIZE, "int64")
                builder.constrain(least <= symbol, f"this version needs {symbol!r} >= {LEAST_SIZE}")
        for text, guard in self.scope.guards.items():
            builder.constrain(guard, f"this version needs {text}")
        te._build_all(builder, operations)
        return Program(
            builder.finish_text("main"),
            self._places,
            list(self.scope.guards.values()),
            numbers,
            list(constants.values()),
            self._device,
            [(tensor.shape, tensor.dtype) for tensor in outputs],
            results,
            updates,
        )
