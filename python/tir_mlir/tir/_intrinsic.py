"""Tensor intrinsics. docs/intrinsics.md is the manual."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._build import build
from .._front import dtypes
from ..ir._function import PrimFunc
from ..ir._module import IRModule


class TensorIntrin:
    """A description, and an implementation that is trusted to do the same."""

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

    def check(self, *, trials: int = 8, seed: int = 0, rtol: float = 1e-5) -> None:
        """Raise an AssertionError if the two functions differ on random data.

        The tiles lie in larger buffers, so an implementation that ignores their strides or their
        offsets fails too. `rtol` is relative to the largest element.
        """
        from .schedule import Schedule

        sch = Schedule(self.desc)
        root = sch.get_block("root")
        loops = sch._core.describe(root)["loops"]
        if not loops:
            raise ValueError("the description of an intrinsic must be one nest of loops")
        nest = sch.get_loop(loops[0], nth=0)
        whole = sch.get(block := sch.blockize(nest))
        for name in dict.fromkeys(buffer.name for buffer in whole.reads + whole.writes):
            sch.transform_layout(block, name, lambda *indices: [index + 3 for index in indices])
        described = build(sch.mod)
        sch.tensorize(nest, self)
        implemented = build(sch.mod)

        rng = np.random.default_rng(seed)
        parameters = sch._core.describe(root)["params"]
        for _ in range(trials):
            wanted = [_draw(rng, shape, dtype) for _, shape, dtype in parameters]
            actual = [array.copy() for array in wanted]
            described(*wanted)
            implemented(*actual)
            for (name, _, dtype), got, right in zip(parameters, actual, wanted, strict=True):
                text = f"the implementation and the description differ in {name}"
                if dtypes.is_float(dtype):
                    got, right = got.astype(float), right.astype(float)
                    slack = rtol * np.abs(right[np.isfinite(right)]).max(initial=0)
                    np.testing.assert_allclose(got, right, 0, slack, err_msg=text)
                else:
                    np.testing.assert_array_equal(got, right, err_msg=text)


def _draw(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Any:
    if dtypes.is_float(dtype):
        return np.array(rng.standard_normal(shape), dtypes.to_numpy(dtype))
    least, greatest = map(int, dtypes.limits(dtype))
    return np.array(rng.integers(least, greatest, shape, endpoint=True), dtype)


def to_source(intrinsic: str | TensorIntrin) -> str:
    if isinstance(intrinsic, TensorIntrin):
        return intrinsic._source
    known = TensorIntrin._registered.get(intrinsic)
    return known._source if known else intrinsic


def to_name(source: str) -> str:
    """The name that `source` is registered under, or else itself."""
    registered = TensorIntrin._registered.items()
    return next((name for name, known in registered if known._source == source), source)
