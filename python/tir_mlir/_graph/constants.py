"""Copies of the arrays that a function closes over."""

import contextlib
import weakref
from collections import defaultdict
from typing import Any

import numpy as np

from .. import runtime
from .._source import Location
from . import arrays
from .arrays import CPU, Description


class Constant:
    """Elements that no longer change."""

    def __init__(self, array: Any, description: Description) -> None:
        tensor = runtime.tensor(arrays.to_numpy(array, description))
        self._copies = {CPU: tensor}
        self.bytes = np.asarray(tensor).reshape(-1).view(np.uint8)
        sample = self.bytes[:: self.bytes.size // 512 | 1].tobytes()
        self.fingerprint = description.shape, description.dtype, sample

    def get(self, device: int) -> runtime.Tensor:
        if device not in self._copies:
            self._copies[device] = self._copies[CPU].copyto(runtime.cuda(device))
        return self._copies[device]


def _get_owner(array: Any) -> object:
    """While it lives, no other array gets the address of `array`."""
    while isinstance(array, np.ndarray) and array.base is not None:
        array = array.base
    return array.untyped_storage() if hasattr(array, "untyped_storage") else array


class Constants:
    """Those of one function. Its versions share equal ones, and keep them alive."""

    def __init__(self) -> None:
        self._kept: dict[object, weakref.WeakSet[Constant]] = defaultdict(weakref.WeakSet)
        # What some memory held when a capture first met it, and what watches its owner.
        self._first: dict[Description, tuple[Constant, object]] = {}

    def copy(self, array: Any, description: Description) -> Constant:
        """The elements as they are now."""
        new = Constant(array, description)
        similar = self._kept[new.fingerprint]
        found = next((old for old in similar if np.array_equal(old.bytes, new.bytes)), new)
        similar.add(found)
        return found

    def recall(self, array: Any, description: Description, now: Constant, name: str) -> Constant:
        """The elements as they were at first, so that all versions agree."""
        if description not in self._first:
            watcher, own = _get_owner(array), weakref.ref(self)

            def forget(_: object) -> None:
                if constants := own():
                    del constants._first[description]

            with contextlib.suppress(TypeError):
                watcher = weakref.ref(watcher, forget)
            self._first[description] = now, watcher
        first = self._first[description][0]
        if first is not now:
            Location.of_caller().warn(
                f"{name} has changed since the graph first captured it, and the graph keeps the "
                "old elements. Pass what changes as an argument"
            )
        return first
