"""Arrays, under TVM's older names."""

from .runtime import Tensor as NDArray
from .runtime import cpu, cuda, empty, from_dlpack
from .runtime import tensor as array

__all__ = ["NDArray", "array", "cpu", "cuda", "empty", "from_dlpack"]
