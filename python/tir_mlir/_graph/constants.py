"""Copies of the arrays that a function closes over. Equal ones are one, in all graphs."""

from __future__ import annotations

import contextlib
import ctypes
import math
import weakref
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import runtime
from .._core import digest_array
from ..runtime._tensor import allocate_aligned
from .arrays import CPU


class Panels(NamedTuple):
    """A layout. With a width of 8 and the order `(1, 0)`, `W[k, n]` is `P[n // 8, k, n % 8]`."""

    width: int
    order: tuple[int, ...]

    def get_shape(self, plain: tuple[int, ...]) -> tuple[int, ...]:
        columns, *others = (plain[dim] for dim in self.order)
        return -(-columns // self.width), *others, self.width

    def pair(self, plain: NDArray[Any], packed: NDArray[Any]) -> Iterator[tuple[Any, Any]]:
        """Views of the same elements in each: those of the whole panels, and the rest."""
        rows, panels = plain.transpose(self.order), np.moveaxis(packed, -1, 1)
        count, rest = divmod(len(rows), self.width)
        yield rows[: len(rows) - rest].reshape(panels[:count].shape), panels[:count]
        if rest:
            yield rows[-rest:], panels[count, :rest]


def release_freed_memory() -> None:
    """glibc would keep the memory of the copies that have gone, and count it as the process's."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def in_memory_order(elements: NDArray[Any]) -> tuple[NDArray[Any], tuple[int, ...]]:
    """The dense array that `elements` is a transpose of, and its axes; or itself, and none."""
    if not elements.flags.c_contiguous:
        order = tuple(sorted(range(elements.ndim), key=lambda dim: -elements.strides[dim]))
        if (dense := elements.transpose(order)).flags.c_contiguous:
            return dense, order
    return elements, ()


def _identify(elements: NDArray[Any]) -> Hashable:
    """It has a hash of 128 bits, since the plain elements may be gone when others are compared."""
    data = np.ascontiguousarray(elements).reshape(-1).view(np.uint8)
    return elements.shape, elements.dtype, digest_array(data) if data.size else None


class Constant:
    """Elements that no longer change. It keeps one layout of them; others last while in use."""

    def __init__(self, key: Hashable, elements: NDArray[Any]) -> None:
        self.key, self.shape, self.dtype = key, elements.shape, elements.dtype
        self._kept: tuple[NDArray[Any], Panels | None] = elements, None
        self._copies = weakref.WeakValueDictionary[tuple[int, Panels | None], Any]()
        self._copies[CPU, None] = elements

    @staticmethod
    def of(elements: NDArray[Any], is_given_away: bool = False) -> Constant:
        """`elements` is copied, unless an equal constant exists or it `is_given_away`."""
        key = _identify(elements)
        if known := _constants.get(key):
            return known
        own = elements if is_given_away else allocate_aligned(elements.shape, elements.dtype)
        if own is not elements:
            own[...] = elements
        return _constants.setdefault(key, Constant(key, own))

    def __reduce__(self) -> tuple[Any, ...]:
        return Constant.of, (self.get(CPU),)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def equals(self, elements: NDArray[Any]) -> bool:
        """Bit for bit."""
        return elements.shape == self.shape and _identify(elements) == self.key

    def get(self, device: int, panels: Panels | None = None) -> Any:
        """An array that nobody may write. Those who hold it share it."""
        found = self._copies.get((device, panels))
        if found is None:
            found = self._copies.setdefault((device, panels), self._make(device, panels))
        return found

    def keep_in(self, panels: Panels | None) -> NDArray[Any]:
        """From now on it keeps this layout, and lets go of the one before."""
        stored: NDArray[Any] = self.get(CPU, panels)
        self._kept = stored, panels
        return stored

    def _make(self, device: int, panels: Panels | None) -> Any:
        if device != CPU:
            return runtime.tensor(self.get(CPU, panels), runtime.cuda(device))
        if panels:
            packed = allocate_aligned(panels.get_shape(self.shape), self.dtype)
            packed[-1] = 0
            for source, target in panels.pair(self.get(CPU), packed):
                target[...] = source
            return packed
        packed, kept = self._kept
        if kept is None:
            return packed
        plain = allocate_aligned(self.shape, self.dtype)
        for target, source in kept.pair(plain, packed):
            target[...] = source
        return plain


_constants = weakref.WeakValueDictionary[Hashable, Constant]()
