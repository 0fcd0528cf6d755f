"""Devices, arrays, and compiled modules."""

from ._device import Device, cpu, cuda, device
from ._module import BenchmarkResult, Function, Module, load_module
from ._tensor import Tensor, empty, from_dlpack, tensor
from ._tensor import wrap_results as _wrap_results  # noqa: F401

NDArray = Tensor

__all__ = [
    "BenchmarkResult",
    "Device",
    "Function",
    "Module",
    "NDArray",
    "Tensor",
    "cpu",
    "cuda",
    "device",
    "empty",
    "from_dlpack",
    "load_module",
    "tensor",
]
