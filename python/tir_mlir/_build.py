"""Compiling."""

from collections.abc import Mapping

from .ir.function import PrimFunc
from .ir.module import IRModule, _as_module
from .runtime import Module
from .target import Target


def build(
    mod: IRModule | PrimFunc,
    target: str | Mapping[str, object] | Target | None = None,
    *,
    sanitize: bool = False,
) -> Module:
    """Compile `mod` for the CPU.

    Accesses and divisions that are not proved safe are checked when they run. `sanitize` checks
    all of them, and fills temporaries with poison.
    """
    return Module(_as_module(mod), Target(target or "llvm").mcpu, bool(sanitize))


compile = build
