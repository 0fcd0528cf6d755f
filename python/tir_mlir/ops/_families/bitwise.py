"""Operators on the bits of integers. Operands broadcast, and can be numbers."""

import operator
from collections.abc import Callable
from typing import Any

from ... import te
from ..._front import dtypes
from .._arguments import promote
from .._registry import INTEGERS, Random, Sample, define
from .._stages import pointwise

Operand = te.Tensor | int

_BITS = Random(3, 37, low=-128, high=127)
_LARGE = Random(1024, 1024, low=0, high=7)


def _on_bits(
    name: str, function: Callable[[Any, Any], Any], input: Any, other: Any, wraps: bool = True
) -> te.Tensor:
    if dtypes.is_float(promote([input, other])):
        raise TypeError(f"no integer type holds both {input.dtype} and {other.dtype}: use ops.cast")
    return pointwise(name, function, wraps=wraps, input=input, other=other)


_connective = define(
    samples=[
        Sample(_BITS, _BITS),
        Sample(Random(4, 1, 5), Random(3, 1)),
        Sample(Random(19, low=0, high=99), 6),
    ],
    benchmark=Sample(_LARGE, _LARGE),
    dtypes=(*INTEGERS, "bool"),
)
_shift = define(
    samples=[Sample(_BITS, Random(37, low=0, high=7)), Sample(_BITS, 3)],
    benchmark=Sample(_LARGE, _LARGE),
    dtypes=INTEGERS,
)


@_connective
def bitwise_and(input: Operand, other: Operand) -> te.Tensor:
    """`input & other`."""
    return _on_bits("bitwise_and", operator.and_, input, other)


@_connective
def bitwise_or(input: Operand, other: Operand) -> te.Tensor:
    """`input | other`."""
    return _on_bits("bitwise_or", operator.or_, input, other)


@_connective
def bitwise_xor(input: Operand, other: Operand) -> te.Tensor:
    """`input ^ other`."""
    return _on_bits("bitwise_xor", operator.xor, input, other)


@define(samples=[Sample(_BITS)], benchmark=Sample(_LARGE), dtypes=(*INTEGERS, "bool"))
def bitwise_not(input: te.Tensor) -> te.Tensor:
    """`~input`."""
    return pointwise("bitwise_not", operator.invert, input=input)


@_shift
def bitwise_left_shift(input: Operand, other: Operand) -> te.Tensor:
    """`input << other`. A shift by the width or more, or by a negative amount, gives 0."""
    return _on_bits("bitwise_left_shift", operator.lshift, input, other, wraps=False)


@_shift
def bitwise_right_shift(input: Operand, other: Operand) -> te.Tensor:
    """`input >> other`. It shifts in the sign, or zeros if the type is unsigned."""
    return _on_bits("bitwise_right_shift", operator.rshift, input, other, wraps=False)
