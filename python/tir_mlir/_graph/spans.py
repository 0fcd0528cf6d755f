"""The memory of any array that a function reaches, even of one that no operator would take."""

import array
import mmap
from typing import Any

from .. import _core
from .._front import dtypes
from .arrays import CPU, Description


def is_array_type(kind: type) -> bool:
    buffers = bytearray, memoryview, array.array, mmap.mmap
    return hasattr(kind, "__dlpack__") or issubclass(kind, buffers)


def describe(subject: Any) -> Description | None:
    """None if its bytes are not its values. The strides are in bytes."""
    try:
        found = _core.describe_array(subject)
    except (BufferError, RuntimeError, TypeError, ValueError):
        return None
    if found is None or found[3] < CPU or " " in found[2]:
        return None
    return Description(tuple(found[0]), tuple(found[1]), *found[2:])


def get_span(subject: Any) -> tuple[int, int]:
    """Where its memory begins and ends. If that is not known, the object's own address serves."""
    description = describe(subject)
    if description is None or 0 in description.shape:
        return id(subject), id(subject) + 1
    begin, end = 0, dtypes.count_bytes(description.dtype)
    for dim, size in enumerate(description.shape):
        step = (size - 1) * (description.strides[dim] if description.strides else end)
        begin, end = begin + min(step, 0), end + max(step, 0)
    return description.address + begin, description.address + end
