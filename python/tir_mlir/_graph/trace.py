"""Running a function on traced values, to get one tir function."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .. import _core, te
from .._front.builder import Builder
from .._source import Location
from ..ir._module import IRModule
from . import arrays, trees
from .constants import Constant
from .layouts import Layout
from .recorder import pause
from .symbols import LEAST_SIZE, Scope, Symbol, Symbolic
from .values import Value, locate
from .weights import Operand, Weights

# The IR names a call of an operator by its number, as a line of this file. So the compiled code is
# the same wherever the user's text has moved.
_FILE = "<graph>"

# For these, PyTorch's result may share its input's memory.
_VIEWS = frozenset(["reshape", "permute", "transpose", "slice", "select"])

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


class Weight(NamedTuple):
    """An array that the function closes over: a copy, or else where it lies."""

    copy: Constant | None
    description: arrays.Description


@dataclass
class Program:
    """Its `main` takes `numbers`, the inputs, `weights` and `outputs`."""

    text: str
    places: Places
    guards: list[Symbolic]
    numbers: list[Symbol]
    weights: list[Weight]
    device: int
    # The shape and the type of each.
    outputs: list[tuple[tuple[Any, ...], str]]
    # What the function returned, with a `Result` for each array.
    results: Any
    # Positions of inputs, each with that of the output that is to replace its elements.
    updates: list[tuple[int, int]]


def get_module(text: str) -> IRModule:
    """Of a program. It promises nothing of its weights, and has the same kernels all the same."""
    text = text.replace(", tir.constant}", "}")
    return IRModule._from_bytecode(_core.read(text.encode(), "<generated>", True))


class Trace:
    """One run of a function. With `shows_lines`, an error at run time is at its operator's line."""

    def __init__(self, name: str, device: int, shows_lines: bool):
        self.scope = Scope()
        self.is_in_operator = False
        # The tensors that require grad, of the frozen graphs that the function calls.
        self.sources: list[Any] = []
        self._device, self._shows_lines = device, shows_lines
        self._places = Places([(name, None)])
        self._inputs: list[tuple[te.Tensor, Value]] = []
        # By where an array lies and what it held: the function may write it between two uses.
        self._operands: dict[object, tuple[te.Tensor, Operand]] = {}
        # Those of a frozen graph that the function calls are copies, whatever the function is.
        self._frozen: set[Operand] = set()
        self._is_in_frozen = self._has_scalars = False
        self._updated: set[int] = set()
        # What the updated arguments held before.
        self._overwritten: set[te.Tensor] = set()

    def add_input(self, buffer: te.Tensor, view: te.Tensor) -> Value:
        self._stamp([view], 1)
        self._inputs.append((buffer, Value(view, self)))
        return self._inputs[-1][1]

    def unwrap(self, leaf: Any, name: str) -> Any:
        """A tensor of `te` for a traced value or an array. Anything else stays."""
        if isinstance(leaf, Value):
            if leaf._trace is not self:
                raise ValueError(f"{name} is a traced value from another capture")
            if self._overwritten and self._is_outdated(leaf._tensor):
                raise ValueError(
                    f"{name} is a view of an argument that has been updated in place since: "
                    "take the view afterwards, or clone it before"
                )
            return leaf._tensor
        if isinstance(leaf, np.generic):
            self._has_scalars = True
            return leaf.item()
        description = None if isinstance(leaf, te.Tensor) else arrays.describe(leaf, name)
        if description is None:
            return leaf
        operand = Operand.of(leaf, description)
        key = description, operand.copy, self._is_in_frozen
        if key not in self._operands:
            label = f"weight{len(self._operands)}"
            tensor = te.placeholder(description.shape, description.dtype, label)
            self._operands[key] = tensor, operand
            self._frozen |= {operand} if self._is_in_frozen else set()
        return self._operands[key][0]

    def _is_outdated(self, tensor: te.Tensor) -> bool:
        while tensor not in self._overwritten:
            operation = tensor._operation
            if not operation or len(operation.inputs) != 1:
                return False
            if self._places.calls[operation.place.line - 1][0] not in _VIEWS:
                return False
            (tensor,) = operation.inputs
        return True

    def run_frozen(self, weights: Weights, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A call of a frozen graph. Arrays that go in and come out are operands too."""

        def capture(leaf: Any) -> Any:
            found = leaf if isinstance(leaf, Value) else self.unwrap(leaf, "an argument")
            return (
                Value(found, self) if found is not leaf and isinstance(found, te.Tensor) else leaf
            )

        args, kwargs = trees.convert(capture, (args, kwargs))
        was_in_frozen, self._is_in_frozen = self._is_in_frozen, True
        try:
            returned = trees.convert(capture, weights.run(args, kwargs))
        finally:
            self._is_in_frozen = was_in_frozen
        with pause():
            weights.settle(list(self._frozen), self._has_scalars, self._device)
        self.sources += weights.sources
        return returned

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
                self._overwritten.add(old)
                return
        raise ValueError(f"{name} is updated in place, so it must be an argument of the graph")

    def run(self, function: Callable[[], Any]) -> Any:
        token = active.set(self)
        try:
            return function()
        finally:
            active.reset(token)

    def release(self) -> None:
        """Let go of the operands. The trace itself is in a cycle with its values."""
        self._operands, self._frozen = {}, set()

    def _bind(self, weights: Weights, outputs: list[te.Tensor]) -> dict[te.Tensor, Weight]:
        """The parameters for the operands that `outputs` need."""
        operands = dict(self._operands.values())
        own = [operand for operand in operands.values() if operand not in self._frozen]
        weights.settle(own, self._has_scalars, self._device)
        self.release()
        used = {tensor for operation in te._sort(outputs) for tensor in operation.inputs}
        bound: dict[te.Tensor, Weight] = {}
        # The parameter of each copy, which `w` and `w.T` share.
        buffers: dict[object, te.Tensor] = {}
        for tensor, operand in operands.items():
            if tensor not in used:
                continue
            description, key = operand.description, object()
            layout, copy = Layout.of(description), None
            if not operand.is_in_place:
                copy = operand.copy
                key = (copy, description.address) if tensor.ndim > 1 else key
                layout = Layout(copy.shape, order=operand.order)
            is_view = bool(layout.order or layout.strides)
            own = te.placeholder(layout.shape, tensor.dtype, tensor.name) if is_view else tensor
            buffer = buffers.setdefault(key, own)
            if buffer is not tensor:
                layout = layout if is_view else layout._replace(order=tuple(range(tensor.ndim)))
                view = layout.view(buffer, tensor.shape)
                self._stamp([view], 1)
                # The stages that read `tensor` exist already, so it becomes the view.
                assert view._operation
                tensor._operation, view._operation.outputs = view._operation, [tensor]
            bound.setdefault(buffer, Weight(copy, description))
        return bound

    def finish(self, returned: Any, weights: Weights) -> Program:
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
        bound = self._bind(weights, list(outputs))
        numbers = [symbol for symbol in self.scope.symbols if not symbol.is_size]

        builder = Builder(Location(_FILE, 1, 1))
        builder.attributes = {"global_symbol": "main", "tir.noalias": True}
        if weights.is_frozen and bound:
            first = len(numbers) + len(self._inputs)
            builder.attributes["frozen_buffers"] = list(range(first, first + len(bound)))
            builder.constants = set(map(id, bound))
        buffers = [*(buffer for buffer, _ in self._inputs), *bound, *outputs]
        for parameter in list[Symbol | te.Tensor]([*numbers, *buffers]):
            builder.add_parameter(parameter)
        for symbol in self.scope.symbols:
            if symbol.is_size:
                least = te.const(LEAST_SIZE, "int64")
                builder.constrain(least <= symbol, f"this version needs {symbol!r} >= {LEAST_SIZE}")
        for text, guard in self.scope.guards.items():
            builder.constrain(guard, f"this version needs {text}")
        te._build_all(builder, te._sort(list(outputs)))
        return Program(
            builder.finish_text("main"),
            self._places,
            list(self.scope.guards.values()),
            numbers,
            list(bound.values()),
            self._device,
            [(tensor.shape, tensor.dtype) for tensor in outputs],
            results,
            updates,
        )
