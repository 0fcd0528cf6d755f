"""Compiles libraries with tir-compile, and calls them as a C program would."""

import ctypes as c

import ml_dtypes
import numpy as np
from harness import Failed, tool

CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32),
        ("device_id", c.c_int32),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Managed(c.Structure):
    _fields_ = (
        ("tensor", Tensor),
        ("manager", c.c_void_p),
        ("deleter", c.CFUNCTYPE(None, c.c_void_p)),
    )


def numbers(*values):
    return (c.c_int64 * len(values))(*values)


def describe(array, **changes):
    strides = numbers(*(stride // array.itemsize for stride in array.strides))
    element = CODES[array.dtype.kind], array.itemsize * 8, 1
    tensor = Tensor(array.ctypes.data, 1, 0, array.ndim, *element, numbers(*array.shape), strides)
    tensor.array = array
    for field, value in changes.items():
        setattr(tensor, field, value)
    return tensor


def take(pointer):
    """A copy of the result, which is then freed."""
    tensor = pointer.contents.tensor
    kind = {code: kind for kind, code in CODES.items()}[tensor.code]
    dtype = np.dtype(ml_dtypes.bfloat16 if kind == "V" else f"{kind}{tensor.bits // 8}")
    array = np.empty(tensor.shape[: tensor.ndim], dtype)
    assert not array.size or tensor.strides[: tensor.ndim] == describe(array).strides[: array.ndim]
    c.memmove(array.ctypes.data, (tensor.data or 0) + tensor.byte_offset, array.nbytes)
    pointer.contents.deleter(pointer)
    return array


def compile_to(path, program, *flags):
    done = tool("tir-compile", "-", "-o", path, *flags, stdin=program)
    if done.returncode:
        raise Failed(done.stderr)
    return path


class Library:
    def __init__(self, folder, program, *flags, prefix="kernel"):
        self.prefix = prefix
        self.path = compile_to(folder / f"lib{prefix}.so", program, *flags)
        self.symbols = c.CDLL(self.path, mode=c.RTLD_GLOBAL)

    def last_error(self):
        function = self.symbols[f"{self.prefix}_last_error"]
        function.restype = c.c_char_p
        return function().decode()

    def __call__(self, name, *arguments, results=0):
        """The tensors that the function returns. Arrays and structures go by pointer."""
        values = [describe(x) if isinstance(x, np.ndarray) else x for x in arguments]
        outputs = [c.POINTER(Managed)() for _ in range(results)]
        passed = [c.byref(x) if isinstance(x, Tensor) else x for x in values]
        if self.symbols[f"{self.prefix}_{name}"](*passed, *map(c.byref, outputs)):
            assert not any(outputs)
            raise Failed(self.last_error())
        return [take(output) for output in outputs]
