"""Making indices, and using them."""

import math
from typing import Any

from ... import te
from ..._front import dtypes
from ..._graph.symbols import get_hint
from .._arguments import require_rank, to_dtype
from .._registry import ALL, AnyTensor, Random, Sample, define
from .._stages import At, tabulate
from .._subscripts import check_indices, clamp_index


@define(
    samples=[Sample(37), Sample(9, -4, -3, dtype="int16"), Sample(0.5, 4, 0.25), Sample(2, 2)],
    benchmark=Sample(1 << 20),
    dtypes=["int64"],
)
def arange(
    start: float, end: float | None = None, step: float = 1, *, dtype: object = None
) -> te.Tensor:
    """From `start` up to, and without, `end`. One number is the end.

    The type is int64, or float32 if an argument is a float. Called by itself on the CPU, it gives
    an array of NumPy's.
    """
    start, end = (0, start) if end is None else (start, end)
    numbers = {"start": start, "end": end, "step": step}
    is_real = any(isinstance(get_hint(each), float) for each in numbers.values())
    common = "float64" if is_real else "int64"
    for name, number in numbers.items():
        if not math.isfinite(get_hint(number)) or not dtypes.holds(common, get_hint(number)):
            raise ValueError(f"{name} cannot be {number}")
    if step == 0 or (end < start if step > 0 else end > start):
        raise ValueError(f"step is {step}, which does not lead from {start} to {end}")
    count: Any
    if is_real:
        count = math.ceil(float(end - start) / float(step))
    else:
        stride = abs(int(step))
        count = (abs(end - start) + stride - 1) // stride

    def element(at: At) -> Any:
        return te.cast(at[0], common) * te.cast(step, common) + te.cast(start, common)

    default = "float32" if is_real else "int64"
    return tabulate("arange", [count], element, default if dtype is None else to_dtype(dtype))


@define(
    samples=[
        Sample(Random(2, 7, dtype="int64", low=0, high=10), Random(11, 19)),
        Sample(Random(dtype="int32", low=0, high=2), Random(3, 4)),
    ],
    benchmark=Sample(Random(8, 512, dtype="int64", low=0, high=29999), Random(30000, 384)),
    dtypes=ALL,
)
def embedding(input: AnyTensor, weight: te.Tensor, padding_idx: int | None = None) -> te.Tensor:
    """The rows of `weight` that `input` names. An index out of range raises `error.CheckError`.

    `padding_idx` concerns only gradients, and so has no effect.
    """
    if not dtypes.is_integer(input.dtype):
        raise TypeError(f"input is of {input.dtype}, and must be of integers")
    require_rank("weight", weight, 2, 2)
    count, width = weight.shape
    if count == 0 and math.prod(input.shape) != 0:
        raise IndexError("weight has no rows")

    text = "input has the index {}, and weight has {} row(s)"
    rows = check_indices("embedding_check", input, count, text, wraps=False)

    def element(at: At) -> Any:
        return weight[clamp_index(rows[at[:-1]], count), at[-1]]

    return tabulate("embedding", [*input.shape, width], element, weight.dtype)
