"""What code is compiled for."""

import re
from collections.abc import Mapping

__all__ = ["Target"]


class Target:
    """`"llvm"`, `"llvm -mcpu=skylake"` or `{"kind": "llvm", "mcpu": "skylake"}`.

    With no `mcpu`, code is for this machine's CPU.
    """

    def __init__(self, target: "str | Mapping[str, object] | Target", host: object = None) -> None:
        if isinstance(target, Mapping):
            options = {key: str(value) for key, value in target.items()}
        else:
            kind, *flags = re.split(r"\s+-+", str(target).strip())
            options = {"kind": kind} | dict(re.split(r"[=\s]+", f"{f} ")[:2] for f in flags)
        self.kind = options.pop("kind", "")
        if self.kind != "llvm":
            raise ValueError(f"the target {self.kind!r} is not supported; there is: llvm")
        self.mcpu = options.pop("mcpu", "")
        # These steer only TVM's own tuning and optimizer.
        if unknown := options.keys() - {"num-cores", "opt-level", "keys", "tag"}:
            raise ValueError(f"the target option {min(unknown)!r} is not supported; there is: mcpu")

    def __repr__(self) -> str:
        return f"llvm -mcpu={self.mcpu}" if self.mcpu else "llvm"
