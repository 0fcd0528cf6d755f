"""Copies of the arrays that a function closes over."""

import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import runtime
from ..runtime._tensor import allocate_aligned
from .arrays import CPU


def _get_bytes(elements: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(elements).reshape(-1).view(np.uint8)


class Constant:
    """Elements that no longer change."""

    def __init__(self, elements: NDArray[Any]) -> None:
        self.elements = allocate_aligned(elements.shape, elements.dtype)
        self.elements[...] = elements
        self._copies: dict[int, Any] = {CPU: self.elements}

    def __reduce__(self) -> tuple[type, tuple[NDArray[Any]]]:
        return Constant, (self.elements,)

    def equals(self, elements: NDArray[Any]) -> bool:
        """Bit for bit."""
        own = self.elements
        is_alike = (own.shape, own.dtype) == (elements.shape, elements.dtype)
        return is_alike and np.array_equal(_get_bytes(own), _get_bytes(elements))

    def get(self, device: int) -> Any:
        if device not in self._copies:
            self._copies[device] = runtime.tensor(self.elements, runtime.cuda(device))
        return self._copies[device]


class Constants:
    """Those of one function. Its versions share equal ones, and keep them alive."""

    def __init__(self) -> None:
        # By a sample of the elements, and a number that tells apart those with the same sample.
        self._kept = weakref.WeakValueDictionary[tuple[object, int], Constant]()

    def copy(self, elements: NDArray[Any]) -> Constant:
        sample = elements.flat[:: elements.size // 128 | 1].tobytes()
        fingerprint, number = (elements.shape, elements.dtype, sample), 0
        while similar := self._kept.get((fingerprint, number)):
            if similar.equals(elements):
                return similar
            number += 1
        self._kept[fingerprint, number] = new = Constant(elements)
        return new
