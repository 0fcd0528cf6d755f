"""What code is compiled for."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Self

__all__ = ["Target"]

# Those of the open `with` statements, the innermost last.
_entered: "ContextVar[tuple[Target, ...]]" = ContextVar("targets", default=())


class Target:
    """`"llvm -mcpu=skylake"`, `"cuda -arch=sm_90"`, `"cuda-emu"`, or `{"kind": "llvm", ...}`.

    With no `mcpu`, code is for this machine's CPU. With no `arch`, it is for this machine's GPU;
    or for sm_80, if there is none or the code is exported.

    Inside `with Target(...):`, it is the target of all that is given no other.
    """

    def __init__(self, target: "str | Mapping[str, object] | Target", host: object = None) -> None:
        if isinstance(target, Mapping):
            options = {key: str(value) for key, value in target.items()}
        else:
            kind, *flags = re.split(r"\s+-+", str(target).strip())
            options = {"kind": kind} | dict(re.split(r"[=\s]+", f"{f} ")[:2] for f in flags)
        self.kind = options.pop("kind", "")
        if self.kind not in ("llvm", "cuda", "cuda-emu"):
            raise ValueError(
                f"the target {self.kind!r} is not supported; there are: llvm, cuda, cuda-emu"
            )
        self.mcpu: str = options.pop("mcpu", "") or (Target(str(host)).mcpu if host else "")
        self.arch = "" if self.kind == "llvm" else options.pop("arch", "")
        # These steer only TVM's own tuning and optimizer.
        ignored = {"num-cores", "opt-level", "keys", "tag", "max_num_threads", "thread_warp_size"}
        ignored |= {"max_threads_per_block", "max_shared_memory_per_block", "registers_per_block"}
        if unknown := options.keys() - ignored:
            known = "is: mcpu" if self.kind == "llvm" else "are: arch, mcpu"
            raise ValueError(f"the target option {min(unknown)!r} is not supported; there {known}")

    @staticmethod
    def current() -> "Target | None":
        """That of the innermost `with`, if there is one."""
        return entered[-1] if (entered := _entered.get()) else None

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *error: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        options = {"arch": self.arch, "mcpu": self.mcpu}
        return self.kind + "".join(f" -{key}={value}" for key, value in options.items() if value)
