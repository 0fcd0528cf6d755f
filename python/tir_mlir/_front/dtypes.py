"""Element types, by TVM's names, and their literals in MLIR."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

MLIR_TYPES = {
    "bool": "i1",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}
_GREATEST_BFLOAT16 = float.fromhex("0x1.FEp127")


def normalize(dtype: object) -> str:
    """The name of `dtype`, which may also be one of NumPy's or PyTorch's, or a `T.float32`."""
    name = getattr(dtype, "dtype_name", dtype)
    if type(name).__module__ == "torch":
        name = str(name).removeprefix("torch.")
    if not isinstance(name, str):
        if not isinstance(name, type | np.dtype):
            raise TypeError(f"expected a dtype, and got {dtype!r}")
        name = np.dtype(name).name
    name = {"int": "int32", "float": "float32", "uint1": "bool"}.get(name, str(name))
    if name not in MLIR_TYPES:
        raise TypeError(f"the dtype {name!r} is not supported; there are: {', '.join(MLIR_TYPES)}")
    return name


def to_numpy(dtype: Any) -> np.dtype[Any]:
    if dtype == "bfloat16":
        # It can take seconds to import, and few programs need it.
        import ml_dtypes

        dtype = ml_dtypes.bfloat16
    known: np.dtype[Any] = np.dtype(dtype)
    return known


def is_float(dtype: str) -> bool:
    return "float" in dtype


def is_integer(dtype: str) -> bool:
    return dtype.startswith("int")


def bits(dtype: str) -> int:
    return int(MLIR_TYPES[dtype].lstrip("ibf"))


def limits(dtype: str) -> tuple[float, float]:
    """The least and the greatest finite value."""
    if is_float(dtype):
        greatest = _GREATEST_BFLOAT16 if dtype == "bfloat16" else float(np.finfo(dtype).max)
        return -greatest, greatest
    half = 1 << (bits(dtype) - 1)
    return (0, 1) if dtype == "bool" else (-half, half - 1)


def holds(dtype: str, number: float) -> bool:
    least, greatest = limits(dtype)
    return is_float(dtype) or least <= number <= greatest


def promote(first: str, second: str) -> str:
    """The type in which an operator takes both."""
    if is_float(first) != is_float(second):
        return first if is_float(first) else second
    if first != second and bits(first) == bits(second):
        return "float32"
    return max(first, second, key=bits)


def literal(number: float, dtype: str) -> str:
    if dtype == "bool":
        return "true" if number else "false"
    if not is_float(dtype):
        return f"{number} : {MLIR_TYPES[dtype]}"
    with np.errstate(over="ignore"):
        value = np.array(math.nan if number != number else number, to_numpy(dtype))
    return f"0x{int(value.view(f'uint{bits(dtype)}')):X} : {MLIR_TYPES[dtype]}"


def quote(text: str) -> str:
    """A string literal of MLIR."""
    data = text.encode(errors="replace")
    return (
        '"'
        + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in data)
        + '"'
    )


def attribute(value: object) -> str:
    """`value` as an attribute of MLIR."""
    value = getattr(value, "constant", value)
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, bool | np.bool_):
        return literal(bool(value), "bool")
    if isinstance(value, int | np.integer) and holds("int64", int(value)):
        return literal(int(value), "int64")
    if isinstance(value, float | np.floating):
        return literal(float(value), "float64")
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(attribute, value)) + "]"
    if isinstance(value, Mapping) and all(isinstance(key, str) and key for key in value):
        return "{" + ", ".join(f"{quote(k)} = {attribute(v)}" for k, v in value.items()) + "}"
    raise TypeError(f"an attribute holds strings, numbers, lists and dicts, not {value!r}")
