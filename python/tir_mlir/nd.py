"""Arrays, under TVM's older names."""

from .runtime import Tensor as NDArray
from .runtime import cpu, empty, from_dlpack
from .runtime import tensor as array

__all__ = ["NDArray", "array", "cpu", "empty", "from_dlpack"]
