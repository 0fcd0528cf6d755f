"""Convolutions. `padding` is a width, one for each dimension, "valid" or "same"."""

from collections.abc import Sequence
from typing import Any

from ... import te
from .._arguments import (
    Ints,
    Shape,
    require_one_dtype,
    require_rank,
    require_shape,
    to_int,
    to_ints,
    to_sizes,
)
from .._registry import Random, Sample, define, import_torch
from .._stages import At, convert, read, reduce, tabulate, widen
from .._windows import Window
from .layout import reshape


class _Geometry:
    """Of the convolution of an input of `shape` with a weight of `filters`."""

    def __init__(
        self, shape: Shape, filters: Shape, stride: Ints, padding: Any, dilation: Ints, groups: int
    ) -> None:
        rank = len(filters) - 2
        sizes = tuple(to_int(size, "the window of weight", 1) for size in filters[2:])
        strides = to_ints(stride, "stride", rank, 1)
        window = Window(sizes, strides, to_ints(dilation, "dilation", rank, 1), ())
        if not isinstance(padding, str):
            margins = [(width, width) for width in to_ints(padding, "padding", rank, 0)]
        elif padding == "valid":
            margins = [(0, 0)] * rank
        elif padding == "same" and set(strides) == {1}:
            margins = [(reach // 2, reach - reach // 2) for reach in window.reaches]
        elif padding == "causal" and rank == 1:
            margins = [(window.reaches[0], 0)]
        else:
            raise ValueError(
                f'padding cannot be {padding!r}: there are "valid", "same" with a stride of 1, '
                'and "causal" in one dimension'
            )
        self.window = window._replace(margins=tuple(margins))

        self.groups = to_int(groups, "groups", 1)
        # The channels of one group.
        self.inputs, self.outputs = filters[1], filters[0] // self.groups
        if self.groups > 1:
            self.inputs, self.outputs = int(self.inputs), int(self.outputs)
        if self.outputs * self.groups != filters[0]:
            raise ValueError(
                f"groups is {groups}, which does not divide weight's {filters[0]} filters"
            )
        self.batch, channels = shape[: -rank - 1], shape[-rank - 1]
        if channels != self.inputs * self.groups:
            raise ValueError(
                f"input of shape {shape} has {channels} channel(s), and weight of shape {filters} "
                f"in {groups} group(s) takes {self.inputs * self.groups}"
            )
        self.places = self.window.count_places(shape, "input")
        self.result = (*self.batch, filters[0], *self.places)


def _convolve(
    name: str, rank: int, input: te.Tensor, weight: te.Tensor, bias: te.Tensor | None, *options: Any
) -> te.Tensor:
    dtype = require_one_dtype(input=input, weight=weight, bias=bias)
    require_rank("input", input, rank + 1, rank + 2)
    require_rank("weight", weight, rank + 2, rank + 2)
    require_shape("bias", bias, weight.shape[:1])
    shapes = _Geometry(input.shape, weight.shape, *options)
    window, cut = shapes.window, len(shapes.batch)
    padded = window.pad(f"{name}_pad", input, 0)

    # With an axis for the groups, it has the structure of a batch of convolutions.
    is_split = shapes.groups > 1 and shapes.outputs > 1
    channels = (shapes.groups, shapes.outputs) if is_split else weight.shape[:1]
    filters = reshape(weight, (*channels, *weight.shape[1:])) if is_split else weight

    def term(at: At, k: At) -> Any:
        first = at[cut] * shapes.inputs if shapes.groups > 1 else 0
        element = read(padded, (*at[:cut], first + k[0], *window.locate(at[-rank:], k[1:])))
        return element * read(filters, at[cut:-rank] + k)

    shape = (*shapes.batch, *channels, *shapes.places)
    sums = reduce(name, shape, (shapes.inputs, *window.sizes), term, widen(dtype))
    sums = reshape(sums, shapes.result) if is_split else sums
    if bias is None:
        return convert(f"{name}_round", sums, dtype)
    return tabulate(f"{name}_bias", sums.shape, lambda at: sums[at] + read(bias, [at[cut]]), dtype)


def _conv1d_in_torch(input: Any, weight: Any, *more: Any, **options: Any) -> Any:
    functional = import_torch().nn.functional
    if options.get("padding") == "causal":
        reach = (weight.shape[-1] - 1) * options.get("dilation", 1)
        input, options = functional.pad(input, (reach, 0)), options | {"padding": 0}
    return functional.conv1d(input, weight, *more, **options)


@define(
    samples=[
        Sample(Random(2, 3, 21), Random(5, 3, 3), Random(5), stride=2, padding=1),
        Sample(Random(2, 4, 19), Random(4, 1, 4), padding="causal", dilation=2, groups=4),
        Sample(Random(3, 9), Random(2, 3, 3), padding="same", dilation=3),
    ],
    benchmark=Sample(Random(1, 256, 512), Random(256, 256, 3), Random(256), padding=1),
    reference=_conv1d_in_torch,
)
def conv1d(
    input: te.Tensor,
    weight: te.Tensor,
    bias: te.Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> te.Tensor:
    """`input` is `[N,] C, L`. With `padding="causal"`, no result depends on a later element."""
    return _convolve("conv1d", 1, input, weight, bias, stride, padding, dilation, groups)


@define(
    samples=[
        Sample(Random(2, 3, 9, 10), Random(5, 3, 3, 3), Random(5), padding=1),
        Sample(Random(1, 4, 9, 8), Random(6, 2, 2, 3), Random(6), (2, 1), (0, 2), (1, 2), 2),
        Sample(Random(3, 7, 7), Random(3, 1, 3, 3), stride=2, groups=3),
        Sample(Random(0, 2, 4, 4), Random(3, 2, 1, 1), padding="valid"),
    ],
    benchmark=Sample(Random(1, 64, 56, 56), Random(64, 64, 3, 3), Random(64), padding=1),
)
def conv2d(
    input: te.Tensor,
    weight: te.Tensor,
    bias: te.Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> te.Tensor:
    """`input` is `[N,] C, H, W`, and `weight` is `filters, C / groups, height, width`."""
    return _convolve("conv2d", 2, input, weight, bias, stride, padding, dilation, groups)


@define(
    samples=[
        Sample(Random(2, 2, 4, 5, 6), Random(3, 2, 2, 3, 3), Random(3), (1, 2, 1), 1),
        Sample(Random(1, 2, 5, 3, 4), Random(4, 1, 2, 1, 2), dilation=2, groups=2),
    ],
    benchmark=Sample(Random(1, 32, 8, 28, 28), Random(32, 32, 3, 3, 3), padding=1),
)
def conv3d(
    input: te.Tensor,
    weight: te.Tensor,
    bias: te.Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> te.Tensor:
    """`input` is `[N,] C, D, H, W`."""
    return _convolve("conv3d", 3, input, weight, bias, stride, padding, dilation, groups)


def _to_four(value: Any, name: str) -> Shape:
    sizes = to_sizes(value, name)
    if len(sizes) != 4 or any(size < 0 for size in sizes):
        raise ValueError(f"{name} must be four sizes, and is {sizes}")
    return sizes


@define(
    samples=[
        Sample((2, 3, 7, 8), Random(5, 3, 3, 3), Random(2, 5, 7, 8), padding=1),
        Sample((1, 4, 9, 8), Random(6, 2, 2, 3), Random(1, 6, 4, 8), (2, 1), (0, 2), (1, 2), 2),
    ],
    benchmark=Sample((1, 64, 56, 56), Random(64, 64, 3, 3), Random(1, 64, 56, 56), padding=1),
)
def conv2d_input(
    input_size: Sequence[int],
    weight: te.Tensor,
    grad_output: te.Tensor,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> te.Tensor:
    """The gradient of the input of `conv2d`, as in `torch.nn.grad`."""
    dtype = require_one_dtype(weight=weight, grad_output=grad_output)
    require_rank("weight", weight, 4, 4)
    shape = _to_four(input_size, "input_size")
    shapes = _Geometry(shape, weight.shape, stride, padding, dilation, groups)
    require_shape("grad_output", grad_output, shapes.result)
    window = shapes.window

    def spread_out(at: At) -> Any:
        """Each gradient lies at the last element of its window, and zeros lie between."""
        places, tests = [], []
        for dim, i in enumerate(at[2:]):
            first, step = i + window.margins[dim][0] - window.reaches[dim], window.strides[dim]
            places.append(first // step)
            tests += [first >= 0, first // step < shapes.places[dim], first % step == 0]
        return te.if_then_else(te.all(*tests), grad_output[*at[:2], *places], te.const(0, dtype))

    sides = [size + reach for size, reach in zip(shape[2:], window.reaches, strict=True)]
    spread = tabulate("conv2d_input_spread", [*shapes.result[:2], *sides], spread_out, dtype)

    def term(at: At, k: At) -> Any:
        image, group, channel, *place = at
        filter_ = group * shapes.outputs + k[0]
        parts = zip(place, window.reaches, k[1:], window.dilations, strict=True)
        places = [i + reach - offset * step for i, reach, offset, step in parts]
        return read(spread, (image, filter_, *places)) * read(weight, (filter_, channel, *k[1:]))

    apart = (shape[0], shapes.groups, shapes.inputs, *shape[2:])
    sums = reduce("conv2d_input", apart, (shapes.outputs, *window.sizes), term, widen(dtype))
    return convert("conv2d_input_round", reshape(sums, shape), dtype)


@define(
    samples=[
        Sample(Random(2, 3, 7, 8), (5, 3, 3, 3), Random(2, 5, 7, 8), padding=1),
        Sample(Random(1, 4, 9, 8), (6, 2, 2, 3), Random(1, 6, 4, 8), (2, 1), (0, 2), (1, 2), 2),
    ],
    benchmark=Sample(Random(1, 64, 56, 56), (64, 64, 3, 3), Random(1, 64, 56, 56), padding=1),
)
def conv2d_weight(
    input: te.Tensor,
    weight_size: Sequence[int],
    grad_output: te.Tensor,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> te.Tensor:
    """The gradient of the weight of `conv2d`, as in `torch.nn.grad`."""
    dtype = require_one_dtype(input=input, grad_output=grad_output)
    require_rank("input", input, 4, 4)
    shape = _to_four(weight_size, "weight_size")
    shapes = _Geometry(input.shape, shape, stride, padding, dilation, groups)
    require_shape("grad_output", grad_output, shapes.result)
    padded = shapes.window.pad("conv2d_weight_pad", input, 0)

    def term(at: At, k: At) -> Any:
        group, filter_, channel = at[:3]
        places = shapes.window.locate(k[1:], at[3:])
        element = read(padded, (k[0], group * shapes.inputs + channel, *places))
        return element * read(grad_output, (k[0], group * shapes.outputs + filter_, *k[1:]))

    apart = (shapes.groups, shapes.outputs, shapes.inputs, *shapes.window.sizes)
    sums = reduce("conv2d_weight", apart, (input.shape[0], *shapes.places), term, widen(dtype))
    return convert("conv2d_weight_round", reshape(sums, shape), dtype)
