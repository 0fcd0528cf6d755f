"""The default schedules."""

from collections.abc import Mapping

from .ir.function import PrimFunc
from .ir.module import IRModule
from .target import Target
from .tir.schedule import Schedule


def auto_schedule(
    mod: IRModule | PrimFunc, target: str | Mapping[str, object] | Target | None = None
) -> Schedule:
    """Fuse the blocks of `mod` into kernels, and give each its default schedule for `target`.

    The trace of the result shows each step, and can be edited and replayed on `mod`.
    """
    sch = Schedule(mod)
    chosen = Target(target or Target.current() or "llvm")
    sch._core.auto_schedule(chosen.mcpu, None if chosen.kind == "llvm" else chosen.arch)
    return sch
