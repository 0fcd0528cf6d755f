"""Element types, by TVM's names, and their literals in MLIR."""

import math
import string
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core

# DLPack's type codes.
_INT, UINT, _COMPLEX = 0, 1, 5


@dataclass(frozen=True)
class ElementType:
    """A row of the compiler's table, lib/Runtime/ElementTypes.h."""

    name: str
    mlir: str
    code: int
    bits: int
    npy: str
    c: str
    # Of a float: the bits of its significand, and its greatest finite value.
    precision: int = 0
    greatest: float = 0.0


# What an array can hold, and a compiled function can take.
ARRAY_TYPES = {fields["name"]: ElementType(**fields) for fields in _core.element_types()}
# What TVMScript, `te` and the operators can compute in.
TYPES = {name: row for name, row in ARRAY_TYPES.items() if row.code != _COMPLEX}
# As ops take them: an integer is signless, and the op says how it reads it.
MLIR_TYPES = {name: row.mlir.removeprefix("u") for name, row in TYPES.items()}


def normalize(dtype: object, known: Collection[str] = TYPES) -> str:
    """The name of `dtype`, which may also be one of NumPy's or PyTorch's, or a `T.float32`."""
    name = getattr(dtype, "dtype_name", dtype)
    if type(name).__module__ == "torch":
        name = str(name).removeprefix("torch.")
    if not isinstance(name, str):
        if not isinstance(name, type | np.dtype):
            raise TypeError(f"expected a dtype, and got {dtype!r}")
        name = np.dtype(name).name
    name = {"int": "int32", "float": "float32", "uint1": "bool"}.get(name, str(name))
    if name not in known:
        raise TypeError(f"the dtype {name!r} is not supported; there are: {', '.join(known)}")
    return name


def is_raw(dtype: object) -> bool:
    """Whether `dtype` names a type of ml_dtypes, which NumPy stores and exports only as bits."""
    return isinstance(dtype, str) and dtype in TYPES and dtype != "bool" and not hasattr(np, dtype)


def to_numpy(dtype: Any) -> np.dtype[Any]:
    if is_raw(dtype):
        # It can take seconds to import, and few programs need it.
        import ml_dtypes

        dtype = getattr(ml_dtypes, dtype)
    known: np.dtype[Any] = np.dtype(dtype)
    return known


_FLOATS = frozenset(name for name, row in TYPES.items() if row.precision)
_UNSIGNED = frozenset(name for name, row in TYPES.items() if row.code == UINT)
_INTEGERS = _UNSIGNED | {name for name, row in TYPES.items() if row.code == _INT}


def is_float(dtype: str) -> bool:
    return dtype in _FLOATS


def is_integer(dtype: str) -> bool:
    return dtype in _INTEGERS


def is_unsigned(dtype: str) -> bool:
    return dtype in _UNSIGNED


def bits(dtype: str) -> int:
    return TYPES[dtype].bits


def count_bytes(dtype: str) -> int:
    """Of one element. `dtype` may also be one that the table lacks, such as "complex64"."""
    width = bits(dtype) if dtype in TYPES else int(dtype.lstrip(string.ascii_lowercase))
    return math.ceil(width / 8)


def limits(dtype: str) -> tuple[float, float]:
    """The least and the greatest finite value."""
    if is_float(dtype):
        return -TYPES[dtype].greatest, TYPES[dtype].greatest
    count = 1 << bits(dtype)
    return (-count // 2, count // 2 - 1) if TYPES[dtype].code == _INT else (0, count - 1)


def holds(dtype: str, number: float) -> bool:
    least, greatest = limits(dtype)
    # A symbolic number is an int64, and cannot be compared with more.
    greatest = min(greatest, 2**63 - 1) if getattr(number, "_is_number", False) else greatest
    return is_float(dtype) or least <= number <= greatest


def promote(first: str, second: str) -> str:
    """The type in which an operator of TVMScript takes both. As in C, unsigned wins a tie."""
    if is_float(first) != is_float(second):
        return first if is_float(first) else second
    if first != second and is_float(first) and bits(first) == bits(second):
        return "float32"
    return max(first, second, key=lambda dtype: (bits(dtype), is_unsigned(dtype)))


def promote_arrays(first: str, second: str) -> str:
    """As in PyTorch, and where that has no rule, as in NumPy: the type holds all values of both."""
    common = promote(first, second)
    if not is_unsigned(common) or all(limits(each)[0] == 0 for each in (first, second)):
        return common
    return f"int{2 * bits(common)}" if bits(common) < 64 else "float64"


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
