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
    name: str | None = None,
    sanitize: bool = False,
) -> Module:
    """Compile `mod` for the CPU.

    Accesses and divisions that are not proved safe are checked when they run. `sanitize` checks
    all of them, and fills temporaries with poison. A lone function goes by "main", by its own
    name, and by `name`.
    """
    built = Module(_as_module(mod), Target(target or "llvm").mcpu, bool(sanitize))
    if isinstance(mod, PrimFunc):
        built._functions |= dict.fromkeys([mod._function, name or "main"], built["main"])
    return built


compile = build
