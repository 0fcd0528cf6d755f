"""Others' arrays as NumPy's, and back. The types that NumPy's own DLPack lacks go as bits."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._front import dtypes


def get_torch(array: object) -> Any:
    """PyTorch, if `array` is one of its tensors."""
    torch = sys.modules.get("torch")
    return torch if torch and isinstance(array, torch.Tensor) else None


class _Bits:
    """An array, as one of unsigned integers of the same width."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return _core.retype_capsule(self._array.__dlpack__(**options), dtypes.UINT)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


def _check(array: Any) -> str | None:
    """Its type. Raises for an array whose bytes are not its values."""
    try:
        found = _core.describe_array(array)
    except BufferError as error:
        raise ValueError(f"the array cannot be used: {error}") from None
    return found[2] if found else None


def view(array: Any) -> NDArray[Any]:
    """On the memory of an array with DLPack."""
    dtype = _check(array)
    if isinstance(array, np.ndarray) and array.dtype.isnative:
        return array.view(np.ndarray)
    if dtypes.is_raw(dtype):
        return np.from_dlpack(_Bits(array)).view(dtypes.to_numpy(dtype))
    return np.from_dlpack(array)


def to_capsule(array: NDArray[Any], **options: Any) -> Any:
    if dtypes.is_raw(array.dtype.name):
        row = dtypes.TYPES[array.dtype.name]
        return _core.retype_capsule(array.view(f"uint{row.bits}").__dlpack__(**options), row.code)
    return array.__dlpack__(**options)


def to_numpy(array: Any) -> NDArray[Any]:
    """As `np.asarray`, but also for all of PyTorch's tensors, and what has only DLPack."""
    if get_torch(array):
        # PyTorch's own copies do not look whether the storage holds the elements.
        stored = array.conj() if array.is_conj() else array
        _check(stored._neg_view() if stored.is_neg() else stored)
        # `numpy()` would forbid to resize the storage, for good.
        return view(array.detach().cpu().resolve_conj().resolve_neg())
    if isinstance(array, np.ndarray) and type(array) is not np.ndarray:
        _check(array)
    if hasattr(array, "__array__") or not hasattr(array, "__dlpack__"):
        return np.asarray(array)
    return view(array)
