"""Calls a compiled library as a C program would, on the arrays of NumPy or PyTorch."""

import ctypes
from pathlib import Path
from typing import Any

CPU, CUDA = 1, 2
# DLPack's code and bits.
TYPES = {"float32": (2, 32), "float16": (2, 16), "bfloat16": (4, 16)}


class Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.c_void_p),
        ("byte_offset", ctypes.c_uint64),
    ]


class ManagedTensor(ctypes.Structure):
    _fields_ = [
        ("tensor", Tensor),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    ]


def describe(address: int, shape: tuple[int, ...], dtype: str, device: int) -> Tensor:
    sizes = (ctypes.c_int64 * len(shape))(*shape)
    return Tensor(address, (device, 0), len(shape), *TYPES[dtype], 1, sizes)


class Result:
    """What a call returns. Either `from_dlpack` takes it, or `free` must be called."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.managed = ManagedTensor.from_address(address)

    def free(self) -> None:
        self.managed.deleter(self.address)

    def __dlpack__(self, **options: object) -> Any:
        create = ctypes.pythonapi.PyCapsule_New
        create.restype = ctypes.py_object
        return create(ctypes.c_void_p(self.address), b"dltensor", None)

    def __dlpack_device__(self) -> tuple[int, ...]:
        return tuple(self.managed.tensor.device)


class Library:
    def __init__(self, path: Path) -> None:
        self.code = ctypes.CDLL(str(path))
        self.code.kit_last_error.restype = ctypes.c_char_p

    def call(self, name: str, inputs: list[Tensor]) -> Result:
        result = ctypes.c_void_p()
        if getattr(self.code, f"kit_tirkit_{name}")(
            *map(ctypes.byref, inputs), ctypes.byref(result)
        ):
            raise RuntimeError(self.code.kit_last_error().decode())
        return Result(result.value or 0)
