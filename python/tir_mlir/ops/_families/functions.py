"""Functions of one element. Those with a real result give float32 for integers."""

import operator

from ... import te
from .._registry import NUMBERS, Random, Sample, define
from .._stages import pointwise

_anywhere = define(
    samples=[Sample(Random(3, 37))], benchmark=Sample(Random(1024, 1024)), dtypes=NUMBERS
)
_above_zero = define(
    samples=[Sample(Random(3, 37, low=0.05, high=9))],
    benchmark=Sample(Random(1024, 1024, low=0.05)),
    dtypes=NUMBERS,
)


@_anywhere
def abs(input: te.Tensor) -> te.Tensor:
    """The magnitude."""
    return pointwise("abs", te.abs, input=input)


@_anywhere
def neg(input: te.Tensor) -> te.Tensor:
    """`-input`."""
    return pointwise("neg", operator.neg, input=input)


@_anywhere
def square(input: te.Tensor) -> te.Tensor:
    """`input * input`."""
    return pointwise("square", lambda x: x * x, input=input)


@_anywhere
def ceil(input: te.Tensor) -> te.Tensor:
    """The least whole number that is not below."""
    return pointwise("ceil", te.ceil, input=input)


@_anywhere
def floor(input: te.Tensor) -> te.Tensor:
    """The greatest whole number that is not above."""
    return pointwise("floor", te.floor, input=input)


@_above_zero
def sqrt(input: te.Tensor) -> te.Tensor:
    """The square root."""
    return pointwise("sqrt", te.sqrt, as_float=True, input=input)


@_above_zero
def rsqrt(input: te.Tensor) -> te.Tensor:
    """`1 / sqrt(input)`."""
    return pointwise("rsqrt", te.rsqrt, as_float=True, input=input)


@_above_zero
def reciprocal(input: te.Tensor) -> te.Tensor:
    """`1 / input`."""
    return pointwise("reciprocal", lambda x: 1 / x, as_float=True, input=input)


@_anywhere
def exp(input: te.Tensor) -> te.Tensor:
    """The exponential."""
    return pointwise("exp", te.exp, as_float=True, input=input)


@_above_zero
def log(input: te.Tensor) -> te.Tensor:
    """The natural logarithm."""
    return pointwise("log", te.log, as_float=True, input=input)


@_anywhere
def erf(input: te.Tensor) -> te.Tensor:
    """The error function."""
    return pointwise("erf", te.erf, as_float=True, input=input)


@_anywhere
def sin(input: te.Tensor) -> te.Tensor:
    """The sine."""
    return pointwise("sin", te.sin, as_float=True, input=input)


@_anywhere
def cos(input: te.Tensor) -> te.Tensor:
    """The cosine."""
    return pointwise("cos", te.cos, as_float=True, input=input)


@_anywhere
def tan(input: te.Tensor) -> te.Tensor:
    """The tangent."""
    return pointwise("tan", te.tan, as_float=True, input=input)


@_anywhere
def tanh(input: te.Tensor) -> te.Tensor:
    """The hyperbolic tangent."""
    return pointwise("tanh", te.tanh, as_float=True, input=input)
