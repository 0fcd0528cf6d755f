"""Compiled modules, and timing them."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import _core
from .._core import Function as Function
from ..ir.module import IRModule
from ._device import Device, require_cpu


@dataclass(frozen=True)
class BenchmarkResult:
    """Seconds for one call, in each repeat."""

    results: tuple[float, ...]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.results)

    @property
    def median(self) -> float:
        return statistics.median(self.results)

    @property
    def min(self) -> float:
        return min(self.results)

    @property
    def max(self) -> float:
        return max(self.results)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.results)

    def __str__(self) -> str:
        names = ["mean", "median", "max", "min", "std"]
        head = "".join(f"{f'{name} (ms)':>14}" for name in names)
        row = "".join(f"{getattr(self, name) * 1000:>14.4f}" for name in names)
        return f"Execution time summary:\n{head}\n{row}"


class Module:
    """What `build` returns. A function goes by its name, and by its `global_symbol`."""

    def __init__(self, _module: IRModule, _cpu: str, _sanitize: bool, /) -> None:
        self._recipe = (_module._bytecode, _cpu, _sanitize)
        compiled = _core.compile(*self._recipe)
        self._functions = {function.name: function for function in compiled}
        for function in compiled:
            symbol = _core.get_attributes(_module._bytecode, function.name).get("global_symbol")
            if isinstance(symbol, str):
                self._functions.setdefault(symbol, function)
        self._entry = compiled[0] if len(compiled) == 1 else self._functions.get("main")

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise KeyError(
                f"no function is named {name!r}; there are: {', '.join(self._functions)}"
            )
        return self._functions[name]

    get_function = __getitem__

    @property
    def entry_func(self) -> Function:
        """The only function, or else "main"."""
        return self._entry or self["main"]

    @property
    def entry_name(self) -> str:
        return self.entry_func.name

    def __call__(self, *arguments: object) -> Any:
        return (self._entry or self["main"])(*arguments)

    def jit(self) -> "Module":
        """Itself: it is compiled already."""
        return self

    @property
    def mod(self) -> "Module":
        """Itself, where TVM's `compile` returns a wrapper."""
        return self

    def get_source(self, fmt: str = "") -> str:
        """The optimized LLVM IR, or for "asm" the assembly."""
        if fmt not in ("", "ll", "llvm", "s", "asm"):
            raise ValueError(f"the format {fmt!r} is not supported; there are: ll, asm")
        return _core.get_source(*self._recipe, fmt in ("s", "asm"))

    inspect_source = get_source

    def time_evaluator(
        self,
        func_name: str,
        dev: Device | None = None,
        number: int = 10,
        repeat: int = 1,
        min_repeat_ms: float = 0,
    ) -> Callable[..., BenchmarkResult]:
        """A function that times calls on its arguments.

        After one call to warm up, each of `repeat` results is the mean of `number` calls, or of
        as many more as take `min_repeat_ms`.
        """
        require_cpu(dev)
        if number < 1 or repeat < 1:
            raise ValueError("number and repeat must be at least 1")
        function = self[func_name]

        def evaluate(*arguments: object) -> BenchmarkResult:
            function(*arguments)
            count, results = number, list[float]()
            while len(results) < repeat:
                seconds = function._time(count, *arguments)
                if seconds * 1000 >= min_repeat_ms:
                    results.append(seconds / count)
                else:
                    count *= 2
            return BenchmarkResult(tuple(results))

        return evaluate
