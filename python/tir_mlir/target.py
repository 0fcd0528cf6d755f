"""What code is compiled for."""

import os
import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Self

from ._compiler import encode_path
from ._core import CompileOptions

__all__ = ["Target"]

# Those of the open `with` statements, the innermost last.
_entered: "ContextVar[tuple[Target, ...]]" = ContextVar("targets", default=())


class Target:
    """`"llvm -mcpu=skylake"`, `"cuda -arch=sm_90"`, `"cuda-emu"`, or `{"kind": "llvm", ...}`.

    "cpu", as the tools say, is another name for "llvm".

    With no `mcpu`, code is for this machine's CPU. With no `arch`, it is for this machine's GPU;
    or for sm_80, if there is none or the code is exported.

    `database` is a file of tuning records, whose schedules the code then gets.

    Inside `with Target(...):`, it is the target of all that is given no other.
    """

    kind: str
    mcpu: str
    arch: str

    def __init__(
        self,
        target: "str | Mapping[str, object] | Target",
        host: object = None,
        *,
        database: str | os.PathLike[str] | None = None,
    ) -> None:
        self._database: bytes = b"" if database is None else encode_path(database)
        if isinstance(target, Target):
            options = {"kind": target.kind, "mcpu": target.mcpu}
            options |= {"arch": target.arch} if target.arch else {}
            self._database = self._database or target._database
        elif isinstance(target, Mapping):
            options = {key: str(value) for key, value in target.items()}
        else:
            kind, *flags = re.split(r"\s+-+", str(target).strip())
            options = {"kind": kind} | dict(re.split(r"[=\s]+", f"{f} ")[:2] for f in flags)
        kind = options.pop("kind", "")
        self.kind = "llvm" if kind == "cpu" else kind
        if self.kind not in ("llvm", "cuda", "cuda-emu"):
            raise ValueError(
                f"the target {self.kind!r} is not supported; there are: llvm, cuda, cuda-emu"
            )
        host = host if isinstance(host, Target | Mapping) else str(host or "llvm")
        self.mcpu = options.pop("mcpu", "") or ("" if host == "llvm" else Target(host).mcpu)
        self.arch = "" if self.kind == "llvm" else options.pop("arch", "")
        if stored := options.pop("database", ""):
            self._database = self._database or encode_path(stored)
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

    @staticmethod
    def _choose(
        given: "str | Mapping[str, object] | Target | None",
        database: str | os.PathLike[str] | None = None,
    ) -> "Target":
        return Target(given or Target.current() or "llvm", database=database)

    def _get_options(self, **more: object) -> CompileOptions:
        own = {
            "target": self.kind,
            "cpu": self.mcpu,
            "chip": self.arch,
            "tuning_db": self._database,
        }
        return CompileOptions(**(own | {"workspace": True} | more))

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *error: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        options = {"arch": self.arch, "mcpu": self.mcpu, "database": os.fsdecode(self._database)}
        return self.kind + "".join(f" -{key}={value}" for key, value in options.items() if value)
