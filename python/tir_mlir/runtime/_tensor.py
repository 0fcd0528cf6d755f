"""TVM's array type. Compiled functions also take other arrays as they are."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from typing import Any, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._front import dtypes
from . import _autograd, _exchange
from ._device import CUDA, Device, check_device, cpu, cuda

# A cache line, and the widest vector.
ALIGNMENT = 64


class Tensor(_core.ArrayHolder):
    """An array on the CPU or on a GPU. `tensor`, `empty` and `from_dlpack` make one."""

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
        source = _exchange.to_numpy(source_array)
        if source.shape != self.shape:
            raise ValueError(f"cannot copy the shape {source.shape} into {self.shape}")
        _autograd.note_write(self)
        self._array[...] = source
        return self

    def copyto(self, target: Tensor | Device) -> Tensor:
        return target.copyfrom(self) if isinstance(target, Tensor) else tensor(self, target)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array.view(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return _exchange.to_capsule(self._array, **options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def __reduce__(self) -> tuple[Any, ...]:
        return tensor, (self._array,)

    def __str__(self) -> str:
        return str(np.asarray(self))

    def __repr__(self) -> str:
        return f"<tir_mlir.nd.NDArray shape={self.shape}, {self.device}>\n{np.asarray(self)!r}"


class GpuTensor(Tensor):
    """A `Tensor` whose memory is on a GPU."""

    @property
    def _memory(self) -> _core.DeviceArray:
        return cast(_core.DeviceArray, self._array)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._memory.shape)

    @property
    def dtype(self) -> str:
        return self._memory.dtype

    @property
    def device(self) -> Device:
        return cuda(self._memory.device)

    def numpy(self) -> NDArray[Any]:
        """A copy, once the work on the array has ended."""
        copy = np.empty(self.shape, dtypes.to_numpy(self.dtype))
        _core.copy(copy, self)
        return copy

    asnumpy = numpy

    def copyfrom(self, source_array: ArrayLike) -> Tensor:
        is_alike = isinstance(source_array, GpuTensor) and all(
            getattr(source_array, key) == getattr(self, key) for key in ("shape", "dtype", "device")
        )
        staged = source_array if is_alike else empty(self.shape, self.dtype).copyfrom(source_array)
        _autograd.note_write(self)
        _core.copy(self, staged)
        return self

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("NumPy can only have a copy of an array on a GPU")
        return np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        if options.get("copy") or options.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError("an array on a GPU is exported only as it is; numpy() copies it")
        is_versioned = (options.get("max_version") or (0, 0))[0] >= 1
        return self._memory.to_dlpack(options.get("stream") or 1, is_versioned)

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self._memory.device

    def __reduce__(self) -> tuple[Any, ...]:
        return tensor, (self.numpy(), self.device)


def allocate_aligned(shape: tuple[int, ...], element: np.dtype[Any]) -> NDArray[Any]:
    room = np.empty(math.prod(shape) * element.itemsize + ALIGNMENT, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(room.data)) % ALIGNMENT
    return np.ndarray(shape, element, room, start)


def empty(
    shape: Sequence[SupportsIndex], dtype: Any = "float32", device: Device | None = None
) -> Tensor:
    """An array whose elements are not set."""
    check_device(device)
    sizes = np.broadcast_shapes(shape)
    element = dtypes.to_numpy(dtypes.normalize(dtype, dtypes.ARRAY_TYPES))
    if device and device.type == "cuda":
        return GpuTensor(_core.DeviceArray.empty(sizes, np.empty(1, element), device.index))
    return Tensor(allocate_aligned(sizes, element))


def tensor(arr: ArrayLike, device: Device | None = None) -> Tensor:
    """A copy of `arr`."""
    source = _exchange.to_numpy(arr)
    return empty(source.shape, source.dtype, device).copyfrom(source)


def from_dlpack(array: Any) -> Tensor:
    """An array on the memory of `array`."""
    if _autograd.requires_grad(array):
        raise BufferError("the tensor requires grad, which would be lost: pass its detach()")
    # It shares the storage and the count of writes, whatever becomes of `array`.
    owner = array.detach() if _exchange.get_torch(array) else getattr(array, "_torch_tensor", None)
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == CUDA:
        result: Tensor = GpuTensor(_core.DeviceArray.from_dlpack(array), owner)
    else:
        result = Tensor(_exchange.view(array), owner)
    dtypes.normalize(result.dtype, dtypes.ARRAY_TYPES)
    return result


def wrap_results(
    parts: Sequence[tuple[bytearray | NDArray[np.uint8], str, Sequence[int]] | _core.DeviceArray],
) -> object:
    """What a function returns: for each result, a NumPy array or scalar, or an array on a GPU."""
    results = [
        np.frombuffer(part[0], dtypes.to_numpy(part[1])).reshape(part[2])[()]
        if isinstance(part, tuple)
        else GpuTensor(part)
        for part in parts
    ]
    return results[0] if len(results) == 1 else tuple(results)
