"""From a user's module and arrays to what a worker runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._core import CompileOptions
from .._front import dtypes
from ..runtime._exchange import to_numpy
from .jobs import Workload


def _pack(
    given: Any, name: str, dtype: str, shape: Sequence[int] | None
) -> tuple[tuple[int, ...], bytes]:
    wanted = dtypes.to_numpy(dtype)
    if isinstance(given, int | float):
        is_whole = isinstance(given, int) and dtypes.is_unsigned(dtype)
        array = np.array(given, wanted if is_whole else None).astype(wanted, casting="same_kind")
    else:
        array = to_numpy(given)
    # A .npy file holds the types of ml_dtypes as raw bytes.
    if dtypes.is_raw(dtype) and array.dtype == np.dtype(f"V{wanted.itemsize}"):
        array = array.view(wanted)
    if array.dtype.newbyteorder("=") != wanted:
        raise TypeError(f"parameter {name} needs an array of {dtype}, and got one of {array.dtype}")
    if shape is not None and (
        len(shape) != array.ndim
        or any(size not in (-1, own) for size, own in zip(shape, array.shape, strict=True))
    ):
        sizes = ", ".join("?" if size < 0 else str(size) for size in shape)
        raise ValueError(f"parameter {name} needs the shape ({sizes}), and got {array.shape}")
    return array.shape, array.astype(wanted).tobytes()


def make_workloads(
    module: bytes,
    entry: str | None,
    inputs: Sequence[Any],
    options: CompileOptions,
    threads: int,
    needs_one: bool,
) -> list[Workload]:
    """One for `entry`; or with none, for each function that can be called."""
    entries = _core.describe_entries(module)
    if entry is None and not (needs_one or inputs):
        return [Workload(module, name, options, threads) for name in entries]
    name = entry or (next(iter(entries)) if len(entries) == 1 else "main")
    if name not in entries:
        problem = f"no public function is named {entry!r}" if entry else "choose the entry"
        raise ValueError(f"{problem}; there are: {', '.join(entries)}")
    parameters = entries[name]
    if len(inputs) > len(parameters):
        raise ValueError(f"there are {len(inputs)} inputs, but {name} takes {len(parameters)}")
    packed = tuple(_pack(given, *each) for given, each in zip(inputs, parameters, strict=False))
    return [Workload(module, name, options, threads, packed)]


def describe_buffers(workload: Workload) -> str:
    """The shapes that a kernel is timed on. Nothing for a whole function."""
    if workload.sizes is None:
        return ""
    sizes, shapes = iter(workload.sizes), []
    for _, _, shape in _core.describe_entries(workload.module)[workload.entry]:
        if shape:
            shapes.append("x".join(str(next(sizes) if size < 0 else size) for size in shape))
    return ", ".join(shapes)
