"""Arguments that a call updates in place."""

import types
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._front import dtypes
from . import arrays
from .arrays import Description
from .calls import Call
from .trace import Program


def _outline(array: Description) -> NDArray[Any]:
    """An array with the same addresses, which must not be read: they may be a GPU's."""
    size = dtypes.to_numpy(array.dtype).itemsize
    interface = {
        "version": 3,
        "data": (array.address, True),
        "typestr": f"|V{size}",
        "shape": array.shape,
        "strides": tuple(stride * size for stride in array.strides) or None,
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))


def _overlap(first: Description, second: Description) -> bool:
    if first.device != second.device or 0 in first.shape + second.shape:
        return False
    return bool(np.shares_memory(_outline(first), _outline(second)))


def _may_overlap_itself(array: Description) -> bool:
    reach = 0
    for step, size in sorted(zip(map(abs, array.strides), array.shape, strict=False)):
        if size > 1 and step <= reach:
            return 0 not in array.shape
        reach += step * (size - 1)
    return False


def check(program: Program, call: Call) -> None:
    """Raises unless all updates can be made, and none would be seen under another name."""
    for position in program.updates:
        updated = call.inputs[position]
        own, start = updated.description, f"{updated.name} is updated in place"
        others = [(each.name, each.description) for each in call.inputs if each is not updated]
        for weight in program.weights:
            others += [] if weight.copy else [("an array that is closed over", weight.description)]
        for name, other in others:
            if _overlap(own, other):
                raise ValueError(f"{start}, and shares memory with {name}")
        if _may_overlap_itself(own):
            raise ValueError(f"{start}, and its elements share memory")
        if own.strides and position in program.dense_updates:
            raise ValueError(f"{start} across a reshape, so it must be dense")
        if own.device == arrays.CPU and not arrays.to_numpy(updated.array, own).flags.writeable:
            raise ValueError(f"{start}, and is read-only")
