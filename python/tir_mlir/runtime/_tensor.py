"""TVM's array type, over NumPy's. Compiled functions also take other arrays as they are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._front import dtypes
from ._device import Device, cpu, require_cpu

# A cache line, and the widest vector.
ALIGNMENT = 64


class Tensor(_core.ArrayHolder):
    """An array on the CPU. `tensor`, `empty` and `from_dlpack` make one."""

    _array: NDArray[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def dtype(self) -> str:
        return self._array.dtype.name

    @property
    def device(self) -> Device:
        return cpu()

    def numpy(self) -> NDArray[Any]:
        """A copy."""
        return self._array.copy()

    asnumpy = numpy

    def copyfrom(self, source_array: ArrayLike) -> Tensor:
        source = np.asarray(source_array)
        if source.shape != self.shape:
            raise ValueError(f"cannot copy the shape {source.shape} into {self.shape}")
        self._array[...] = source
        return self

    def copyto(self, target: Tensor | Device) -> Tensor:
        return target.copyfrom(self) if isinstance(target, Tensor) else tensor(self, target)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array.view(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return tensor, (self._array,)

    def __str__(self) -> str:
        return str(self._array)

    def __repr__(self) -> str:
        return f"<tir_mlir.nd.NDArray shape={self.shape}, {self.device}>\n{self._array!r}"


def empty(
    shape: Sequence[SupportsIndex], dtype: Any = "float32", device: Device | None = None
) -> Tensor:
    """An array whose elements are not set."""
    require_cpu(device)
    sizes = np.broadcast_shapes(shape)
    element = dtypes.to_numpy(dtype)
    count = math.prod(sizes) * element.itemsize
    room = np.empty(count + ALIGNMENT, np.uint8)
    start = -room.ctypes.data % ALIGNMENT
    return Tensor(room[start : start + count].view(element).reshape(sizes))


def tensor(arr: ArrayLike, device: Device | None = None) -> Tensor:
    """A copy of `arr`."""
    source = np.asarray(arr)
    return empty(source.shape, source.dtype.newbyteorder("="), device).copyfrom(source)


def from_dlpack(array: Any) -> Tensor:
    """An array on the memory of `array`."""
    return Tensor(np.from_dlpack(array))


def wrap_results(parts: Sequence[tuple[bytearray, str, Sequence[int]]]) -> object:
    """What a function returns: a NumPy array or scalar for each result."""
    results = [
        np.frombuffer(data, dtypes.to_numpy(dtype)).reshape(shape)[()]
        for data, dtype, shape in parts
    ]
    return results[0] if len(results) == 1 else tuple(results)
