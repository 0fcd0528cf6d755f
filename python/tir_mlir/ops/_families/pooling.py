"""Pooling. `input` is `[N,] C, H, W`."""

import math
from typing import Any

from ... import te
from .._arguments import Ints, require_rank, to_int, to_ints
from .._registry import NUMBERS, Random, Sample, define
from .._stages import At, convert, get_least, read, reduce, tabulate, widen
from .._windows import Window


def _get_window(kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints) -> Window:
    sizes, widths = to_ints(kernel_size, "kernel_size", 2, 1), to_ints(padding, "padding", 2, 0)
    if any(2 * width > size for width, size in zip(widths, sizes, strict=True)):
        raise ValueError(f"padding is {widths}, which is over half of kernel_size, {sizes}")
    strides = sizes if stride in (None, (), []) else to_ints(stride, "stride", 2, 1)
    margins = tuple((width, width) for width in widths)
    return Window(sizes, strides, to_ints(dilation, "dilation", 2, 1), margins)


def _pool(
    name: str, input: te.Tensor, window: Window, ceil_mode: bool, reducer: Any, start: float
) -> te.Tensor:
    require_rank("input", input, 3, 4)
    places = window.count_places(input.shape, "input", bool(ceil_mode))
    padded = window.pad(f"{name}_pad", input, start, bool(ceil_mode))

    def term(at: At, k: At) -> Any:
        return read(padded, at[:-2] + window.locate(at[-2:], k))

    shape = input.shape[:-2] + places
    return reduce(name, shape, window.sizes, term, widen(input.dtype), reducer, start)


@define(
    samples=[
        Sample(Random(2, 3, 9, 20), 3, 2, 1),
        Sample(Random(3, 9, 8), (2, 3), (3, 2), dilation=(2, 1), ceil_mode=True),
    ],
    benchmark=Sample(Random(1, 64, 112, 112), 3, 2, 1),
    dtypes=NUMBERS,
)
def max_pool2d(
    input: te.Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
) -> te.Tensor:
    """The greatest element of each window."""
    window = _get_window(kernel_size, stride, padding, dilation)
    greatest = _pool("max_pool2d", input, window, ceil_mode, te.max, get_least(input.dtype))
    return convert("max_pool2d_round", greatest, input.dtype)


@define(
    samples=[
        Sample(Random(2, 3, 8, 20), 2),
        Sample(Random(3, 8, 7), 3, 2, 1, ceil_mode=True),
        Sample(Random(1, 2, 8, 7), (3, 2), 2, 1, count_include_pad=False),
        Sample(Random(2, 4, 4), 2, divisor_override=3),
    ],
    benchmark=Sample(Random(1, 64, 112, 112), 2),
)
def avg_pool2d(
    input: te.Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> te.Tensor:
    """The mean of each window."""
    if divisor_override is not None and divisor_override == 0:
        raise ValueError("divisor_override cannot be 0")
    window = _get_window(kernel_size, stride, padding, 1)
    sums = _pool("avg_pool2d", input, window, ceil_mode, te.sum, 0)

    def count(at: At, dim: int) -> Any:
        width = window.margins[dim][0]
        if not ceil_mode and (count_include_pad or not width):
            return window.sizes[dim]
        first, spare = at[dim] * window.strides[dim] - width, width if count_include_pad else 0
        return te.min(first + window.sizes[dim], input.shape[dim] + spare) - te.max(first, -spare)

    def element(at: At) -> Any:
        return sums[at] / te.cast(divisor_override or count(at, -2) * count(at, -1), sums.dtype)

    return tabulate("avg_pool2d_divide", sums.shape, element, input.dtype)


@define(
    samples=[
        Sample(Random(2, 19, 7, 7), 1),
        Sample(Random(2, 10, 6), (4, 3)),
        Sample(Random(1, 2, 3, 5), (5, None)),
    ],
    benchmark=Sample(Random(8, 512, 7, 7), 1),
)
def adaptive_avg_pool2d(input: te.Tensor, output_size: Ints) -> te.Tensor:
    """Means over windows that cover `input` evenly. A size of None keeps that of `input`."""
    require_rank("input", input, 3, 4)
    given = list(output_size) if isinstance(output_size, tuple | list) else [output_size] * 2
    if len(given) != 2:
        raise ValueError(f"output_size must be one integer or 2, and has {len(given)}")
    if 0 in input.shape[-2:]:
        raise ValueError(f"input has shape {input.shape}, and so nothing to take the mean of")
    counts = [
        int(size) if count is None else to_int(count, "output_size", 0)
        for size, count in zip(input.shape[-2:], given, strict=True)
    ]
    # The windows' bounds must be linear in their numbers.
    sizes = [x if count == 1 else int(x) for x, count in zip(input.shape[-2:], counts, strict=True)]
    counts, shape = [max(count, 1) for count in counts], (*input.shape[:-2], *counts)
    is_even = [size % count == 0 for size, count in zip(sizes, counts, strict=True)]

    def get_span(at: At, dim: int) -> tuple[Any, Any]:
        """The start of the window, and its length."""
        i, size, count = at[dim], sizes[dim], counts[dim]
        if is_even[dim]:
            return 0 if count == 1 else i * (size // count), size // count
        return i * size // count, (i * size + size + count - 1) // count - i * size // count

    def term(at: At, k: At) -> Any:
        spans = {dim: get_span(at, dim) for dim in (-2, -1)}
        element = read(input, (*at[:-2], *(start + k[dim] for dim, (start, _) in spans.items())))
        tests = [k[dim] < length for dim, (_, length) in spans.items() if not is_even[dim]]
        return te.if_then_else(te.all(*tests), element, 0) if tests else element

    extents = [sizes[dim] // counts[dim] + (0 if is_even[dim] else 2) for dim in (-2, -1)]
    sums = reduce("adaptive_avg_pool2d", shape, extents, term, widen(input.dtype))

    def element(at: At) -> Any:
        return sums[at] / te.cast(math.prod(get_span(at, dim)[1] for dim in (-2, -1)), sums.dtype)

    return tabulate("adaptive_avg_pool2d_divide", shape, element, input.dtype)
