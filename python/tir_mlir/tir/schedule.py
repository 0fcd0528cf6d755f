"""Schedules, with TVM's methods. docs/reference/primitives.md has the rules of each."""

from __future__ import annotations

import copy
import operator
from collections.abc import Sequence
from typing import SupportsIndex

from .. import _core
from .._core import BlockRV, LoopRV
from ..error import ScheduleError
from ..ir.function import PrimFunc
from ..ir.module import IRModule, _as_module
from .trace import Trace

__all__ = ["BlockRV", "LoopRV", "SBlockRV", "Schedule", "ScheduleError", "Trace"]

SBlockRV = BlockRV


def _loop(loop: object) -> LoopRV:
    if not isinstance(loop, LoopRV):
        raise TypeError(f"expected a loop from get_loops, and got {type(loop).__name__}")
    return loop


def _count(number: SupportsIndex, what: str, least: int = 0) -> int:
    value = operator.index(number)
    if not least <= value < 2**63:
        raise ScheduleError(f"{what} must be from {least} to 2**63 - 1, and is {value}")
    return value


def _scope(name: str) -> _core.Scope:
    if name not in ("global", "shared", "local"):
        raise ScheduleError(f"the scope {name!r} is not supported: use global, shared or local")
    return _core.Scope[name.upper()]


class Schedule:
    """Transforms a copy of a module, step by step.

    A step keeps the result of the program, or raises ScheduleError and changes nothing. Where a
    block is needed, its name will do. The keywords after `mod` are TVM's and change nothing: no
    check can be switched off.
    """

    def __init__(
        self,
        mod: IRModule | PrimFunc,
        *,
        seed: int | None = None,
        debug_mask: str | int = "none",
        error_render_level: str = "detail",
        enable_check: bool = True,
    ) -> None:
        self._core = _core.Schedule(_as_module(mod)._bytecode)
        self._function: str | None = None

    @property
    def mod(self) -> IRModule:
        """The module as it is now. Later steps do not change it."""
        return IRModule._from_bytecode(self._core.save())

    @property
    def trace(self) -> Trace:
        """The steps so far."""
        return Trace(self._core.copy())

    @property
    def func_working_on(self) -> str | None:
        return self._function

    def work_on(self, func_name: str) -> None:
        """Look for blocks and loops in this function only."""
        names = list(self.mod)
        if func_name not in names:
            raise ScheduleError(
                f"no function is named {func_name!r}; there are: {', '.join(names)}"
            )
        self._function = func_name

    def copy(self) -> Schedule:
        """A schedule that goes on by itself. The handles made so far work in both."""
        other = copy.copy(self)
        other._core = self._core.copy()
        return other

    def __deepcopy__(self, memo: object) -> Schedule:
        return self.copy()

    def show(self, style: str | None = None, black_format: bool = False) -> None:
        """Print the module, and then the trace."""
        self.mod.show(style)
        self.trace.show(style)

    def get_block(
        self, name: str, func_name: str | None = None, *, nth: int | None = None
    ) -> BlockRV:
        """The block called `name`. `nth`, from 0, chooses among several."""
        nth = nth if nth is None else _count(nth, "nth")
        return self._core.get_block(name, func_name or self._function, nth)

    get_sblock = get_block

    def get_loop(
        self, name: str, func_name: str | None = None, *, nth: int | None = None
    ) -> LoopRV:
        """The loop called `name`, which need not be around any block."""
        nth = nth if nth is None else _count(nth, "nth")
        return self._core.get_loop(name, func_name or self._function, nth)

    def _block(self, block: object) -> BlockRV:
        if isinstance(block, str):
            return self.get_block(block)
        if not isinstance(block, BlockRV):
            raise TypeError(f"expected a block or its name, and got {type(block).__name__}")
        return block

    def get_loops(self, block: BlockRV | str) -> list[LoopRV]:
        """The loops around `block`, outermost first."""
        return self._core.get_loops(self._block(block))

    def split(
        self,
        loop: LoopRV,
        factors: Sequence[SupportsIndex | None],
        preserve_unit_iters: bool = True,
        disable_predication: bool = False,
    ) -> list[LoopRV]:
        """Replace `loop` by a nest. One factor may be None, and is then inferred.

        Iterations past the old extent are skipped, whatever `disable_predication` says.
        """
        sizes = [None if factor is None else _count(factor, "a factor", 1) for factor in factors]
        return self._core.split(_loop(loop), sizes)

    def fuse(self, *loops: LoopRV, preserve_unit_iters: bool = True) -> LoopRV:
        """Replace a perfect nest by one loop."""
        return self._core.fuse([_loop(loop) for loop in loops])

    def reorder(self, *ordered_loops: LoopRV) -> None:
        """Put loops of one nest in this order."""
        self._core.reorder([_loop(loop) for loop in ordered_loops])

    def compute_at(
        self, block: BlockRV | str, loop: LoopRV, preserve_unit_loops: bool = False, index: int = -1
    ) -> None:
        """Move a producer under `loop`, where each iteration computes what it consumes."""
        self._check_place(index)
        self._core.compute_at(self._block(block), _loop(loop), bool(preserve_unit_loops))

    def reverse_compute_at(
        self, block: BlockRV | str, loop: LoopRV, preserve_unit_loops: bool = False, index: int = -1
    ) -> None:
        """Move a consumer under `loop`, where each iteration consumes what it produced."""
        self._check_place(index)
        self._core.reverse_compute_at(self._block(block), _loop(loop), bool(preserve_unit_loops))

    @staticmethod
    def _check_place(index: int) -> None:
        if index != -1:
            raise ScheduleError("only index=-1 is supported: the block goes next to its partners")

    def _buffer(self, block: BlockRV, buffer: int | str, is_write: bool) -> int:
        if not isinstance(buffer, str):
            return _count(buffer, "the index of a buffer")
        names = self._core.buffer_names(block, is_write)
        if buffer not in names:
            verb = "writes" if is_write else "reads"
            raise ScheduleError(f"the block {verb} no buffer {buffer!r}, but: {', '.join(names)}")
        return names.index(buffer)

    def cache_read(
        self,
        block: BlockRV | str,
        read_buffer_index: int | str,
        storage_scope: str,
        consumer_blocks: None = None,
        *,
        at: LoopRV | None = None,
    ) -> BlockRV:
        """Make `block` read a copy of an input. Return the block that copies.

        With `at`, each iteration of that loop copies its own tile.
        """
        self._check_consumers(consumer_blocks)
        handle = self._block(block)
        index = self._buffer(handle, read_buffer_index, is_write=False)
        return self._core.cache_read(handle, index, _scope(storage_scope), at and _loop(at))

    def cache_write(
        self,
        block: BlockRV | str,
        write_buffer_index: int | str,
        storage_scope: str,
        consumer_blocks: None = None,
        *,
        at: LoopRV | None = None,
    ) -> BlockRV:
        """Make `block` write a temporary. Return the block that copies it out.

        With `at`, each iteration of that loop stages its own tile.
        """
        self._check_consumers(consumer_blocks)
        handle = self._block(block)
        index = self._buffer(handle, write_buffer_index, is_write=True)
        return self._core.cache_write(handle, index, _scope(storage_scope), at and _loop(at))

    @staticmethod
    def _check_consumers(consumer_blocks: object) -> None:
        if consumer_blocks:
            raise ScheduleError("consumer_blocks is not supported: a cache serves its own block")

    def decompose_reduction(self, block: BlockRV | str, loop: LoopRV) -> BlockRV:
        """Move the init of `block` into a block of its own before `loop`, and return that."""
        return self._core.decompose_reduction(self._block(block), _loop(loop))

    def parallel(self, loop: LoopRV) -> None:
        """Run the iterations on several threads."""
        self._core.parallel(_loop(loop))

    def vectorize(self, loop: LoopRV) -> None:
        """Run the iterations as the lanes of vectors."""
        self._core.vectorize(_loop(loop))

    def unroll(self, loop: LoopRV) -> None:
        """Run the loop as copies of its body."""
        self._core.unroll(_loop(loop))
