"""Arrays, under TVM's older names."""

from .runtime import Device, cpu, cuda, device, empty, from_dlpack
from .runtime import Tensor as NDArray
from .runtime import tensor as array

__all__ = ["Device", "NDArray", "array", "cpu", "cuda", "device", "empty", "from_dlpack"]
