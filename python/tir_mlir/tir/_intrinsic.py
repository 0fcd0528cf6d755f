"""Tensor intrinsics. docs/intrinsics.md is the manual."""

from __future__ import annotations

from typing import ClassVar

from .. import _core
from ..ir._function import PrimFunc
from ..ir._module import IRModule


class TensorIntrin:
    """A description, and an implementation that must do the same."""

    desc: PrimFunc
    impl: PrimFunc

    _registered: ClassVar[dict[str, TensorIntrin]] = {}

    def __init__(self, desc: PrimFunc, impl: PrimFunc) -> None:
        self.desc, self.impl = desc, impl
        # As `transform.tir.tensorize` takes it.
        self._source = IRModule({"description": desc, "implementation": impl}).mlir()

    @staticmethod
    def register(name: str, desc: PrimFunc, impl: PrimFunc, override: bool = False) -> None:
        """Let `tensorize` find the intrinsic by `name`."""
        if not override and TensorIntrin.get(name, allow_missing=True):
            raise ValueError(f"an intrinsic is named {name!r} already; pass override=True")
        TensorIntrin._registered[name] = TensorIntrin(desc, impl)

    @staticmethod
    def get(name: str, allow_missing: bool = False) -> TensorIntrin | None:
        """A registered intrinsic, or a built-in one such as "contract_4x16x4_f32"."""
        if name in TensorIntrin._registered:
            return TensorIntrin._registered[name]
        if source := _core.get_built_in_intrinsic(name):
            module = IRModule.from_mlir(source)
            return TensorIntrin(module["description"], module["implementation"])
        if allow_missing:
            return None
        raise ValueError(f"no intrinsic is named {name!r}")

    def check(self, *, trials: int = 8, seed: int = 0, rtol: float | None = None) -> None:
        """Run the test that `tensorize` runs, and raise an AssertionError with a counterexample.

        There are `trials` of each kind of data. `rtol` is relative to the largest element, and by
        default allows only what a schedule may change.
        """
        if trials < 1 or seed < 0:
            raise ValueError("trials must be at least 1, and seed must not be negative")
        if found := _core.run_intrinsic(self._source, trials, seed, rtol):
            raise AssertionError(f"the intrinsic does not do what it describes: {found}")


def to_source(intrinsic: str | TensorIntrin) -> str:
    if isinstance(intrinsic, TensorIntrin):
        return intrinsic._source
    known = TensorIntrin._registered.get(intrinsic)
    return known._source if known else intrinsic


def to_name(source: str) -> str:
    """The name that `source` is registered under, or else itself."""
    registered = TensorIntrin._registered.items()
    return next((name for name, known in registered if known._source == source), source)
