"""Activations."""

import math
from typing import Any

from ... import te
from .._registry import NUMBERS, Random, Sample, define, import_torch
from .._stages import pointwise

_SMALL = Random(3, 37, low=-6, high=6)
_LARGE = Sample(Random(1024, 1024))


# `te.expm1` and `te.log1p` call the C library for each element. These two run in vectors, and are
# exact near 0 because the error of rounding `u` is in both parts of their quotients.
def _expm1(x: Any) -> Any:
    """For an `x` that is not positive."""
    u = te.exp(x)
    return te.Select(u == 1, x, te.Select(x < -1, u - 1, (u - 1) * (x / te.log(u))))


def _log1p(x: Any) -> Any:
    """For a finite `x`."""
    u = 1 + x
    return te.Select(u == 1, x, te.log(u) * (x / (u - 1)))


@define(samples=[Sample(_SMALL), Sample(Random(0, 3))], benchmark=_LARGE, dtypes=NUMBERS)
def relu(input: te.Tensor) -> te.Tensor:
    """`max(input, 0)`."""
    return pointwise("relu", lambda x: te.max(x, 0), input=input)


@define(samples=[Sample(_SMALL), Sample(_SMALL, 0.3)], benchmark=_LARGE)
def leaky_relu(input: te.Tensor, negative_slope: float = 0.01) -> te.Tensor:
    """`input`, times `negative_slope` where it is negative."""
    return pointwise(
        "leaky_relu", lambda x, k: te.Select(x > 0, x, x * k), input=input, slope=negative_slope
    )


@define(samples=[Sample(_SMALL), Sample(_SMALL, alpha=0.5)], benchmark=_LARGE)
def elu(input: te.Tensor, alpha: float = 1.0) -> te.Tensor:
    """`input` where it is positive, and `alpha * (exp(input) - 1)` elsewhere."""
    return pointwise(
        "elu", lambda x, k: te.Select(x > 0, x, k * _expm1(x)), input=input, alpha=alpha
    )


@define(samples=[Sample(_SMALL), Sample(_SMALL, approximate="tanh")], benchmark=_LARGE)
def gelu(input: te.Tensor, approximate: str = "none") -> te.Tensor:
    """`input` times its normal distribution function, or the "tanh" approximation of that."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f'approximate must be "none" or "tanh", not {approximate!r}')

    def element(x: Any) -> Any:
        if approximate == "none":
            return 0.5 * x * (1 + te.erf(x * math.sqrt(0.5)))
        return 0.5 * x * (1 + te.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))

    return pointwise("gelu", element, input=input)


@define(samples=[Sample(_SMALL)], benchmark=_LARGE, dtypes=NUMBERS)
def sigmoid(input: te.Tensor) -> te.Tensor:
    """`1 / (1 + exp(-input))`."""
    return pointwise("sigmoid", te.sigmoid, as_float=True, input=input)


@define(samples=[Sample(_SMALL)], benchmark=_LARGE)
def silu(input: te.Tensor) -> te.Tensor:
    """`input * sigmoid(input)`."""
    return pointwise("silu", lambda x: x / (1 + te.exp(-x)), input=input)


@define(samples=[Sample(_SMALL), Sample(_SMALL, 2.0, 3.0)], benchmark=_LARGE)
def softplus(input: te.Tensor, beta: float = 1.0, threshold: float = 20.0) -> te.Tensor:
    """`log(1 + exp(beta * input)) / beta`; or `input`, where `beta * input > threshold`."""

    def element(x: Any, k: Any, limit: Any) -> Any:
        smooth = te.max(x * k, 0) + _log1p(te.exp(-te.abs(x * k)))
        return te.Select(x * k > limit, x, smooth / k)

    return pointwise("softplus", element, input=input, beta=beta, threshold=threshold)


@define(
    samples=[Sample(_SMALL, Random(3, 37, low=0, high=1))],
    benchmark=Sample(Random(1024, 1024), Random(1024, 1024, low=0, high=1)),
    reference=lambda grad, output: import_torch().ops.aten.sigmoid_backward(grad, output),
)
def sigmoid_backward(grad_output: te.Tensor, output: te.Tensor) -> te.Tensor:
    """The gradient of the input of the `sigmoid` that gave `output`."""
    return pointwise(
        "sigmoid_backward", lambda g, y: g * (1 - y) * y, grad_output=grad_output, output=output
    )
