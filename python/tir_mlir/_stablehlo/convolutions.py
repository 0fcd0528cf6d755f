"""Convolutions. jaxlib's pass takes no dynamic padding, and is slow on a dilated image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import cast

from jaxlib.mlir.dialects import stablehlo

from . import builder as b
from . import stages
from .arithmetic import convert_elements, get_zero, multiply_add
from .builder import Op, Value
from .sizes import Size, Sizes, divide, measure
from .windows import Window, make_windows, pad_for_windows

# Each phase of a transposed convolution is a convolution to compile.
_MAX_PHASES = 16


def convert_convolution(op: Op, sizes: Sizes) -> list[Value]:
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    image, kernel = (convert_elements(operand, op.result) for operand in list(op.operands)[:2])
    kernel_shape = sizes.get_shape(op.operands[1])
    windows = make_windows(
        [kernel_shape[dim] for dim in dims.kernel_spatial_dimensions],
        b.get_integers(op, "window_strides"),
        b.get_integers(op, "lhs_dilation"),
        b.get_integers(op, "rhs_dilation"),
        sizes.get_elements(op.operands[2])
        if len(op.operands) == 3
        else b.get_integers(op, "padding"),
    )
    flipped = zip(
        dims.kernel_spatial_dimensions, b.get_integers(op, "window_reversal"), strict=False
    )
    kernel = stages.reverse(kernel, [dim for dim, is_flipped in flipped if is_flipped])
    convolve = _convolve_phases if _has_phases(op, windows) else _convolve
    return [convolve(op, image, kernel, windows)]


def _has_phases(op: Op, windows: Sequence[Window]) -> bool:
    """Whether `op` is a transposed convolution, with no dynamic size but its batch."""
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    shape = b.get_shape(op.result)
    if b.get_integer(op, "batch_group_count") == 1:
        del shape[dims.output_batch_dimension]
    return (
        1 < math.prod(window.base_dilation for window in windows) <= _MAX_PHASES
        and b.DYNAMIC not in shape
        and all(window.stride == window.dilation == 1 for window in windows)
        and all(isinstance(n, int) for window in windows for n in (window.size, window.low))
    )


def _convolve_phases(op: Op, image: Value, kernel: Value, windows: Sequence[Window]) -> Value:
    """Does not multiply the zeros that a dilation of the image puts in.

    Every n-th output meets the image with every n-th tap, and so is a plain convolution.
    """
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, zero = image.type.rank, get_zero(image.type.element_type)
    lengths = [measure(image)[dim] for dim in dims.input_spatial_dimensions]
    shape: list[Size] = [*b.get_shape(op.result)]
    if shape[dims.output_batch_dimension] == b.DYNAMIC:
        shape[dims.output_batch_dimension] = measure(image)[dims.input_batch_dimension]
    result = stages.fill(shape, zero)
    for phase in itertools.product(*(range(window.base_dilation) for window in windows)):
        offsets, strides, taps, parts = [0] * rank, [1] * rank, measure(kernel), []
        at = stages.name_loops(rank)
        for n, (window, offset) in enumerate(zip(windows, phase, strict=True)):
            own, made = dims.kernel_spatial_dimensions[n], dims.output_spatial_dimensions[n]
            step, low = window.base_dilation, cast(int, window.low)
            first = (low - offset) % step
            taps[own] = len(range(first, cast(int, window.size), step))
            at[own] = f"d{own} * {step} + {first}"
            offsets[made], strides[made] = offset, step
            count, before = (
                len(range(offset, cast(int, shape[made]), step)),
                (low - offset - first) // step,
            )
            after = taps[own] + count - 1 - before - lengths[n]
            parts.append(Window(taps[own] if count else 0, low=before, high=after))
        if all(part.size != 0 for part in parts):
            piece = stages.compute("taps", taps, zero.type, [(kernel, at)], lambda x: x)
            result = stages.insert(_convolve(op, image, piece, parts), result, offsets, strides)
    return result


def _convolve(op: Op, image: Value, kernel: Value, windows: Sequence[Window]) -> Value:
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, kernel_shape = image.type.rank, measure(kernel)
    by_dim = dict(zip(dims.input_spatial_dimensions, windows, strict=True))
    zero = get_zero(image.type.element_type)
    image = pad_for_windows(image, zero, [by_dim.get(dim, Window(1)) for dim in range(rank)])

    # The loops are the dimensions of the result, whose features are cut into groups, and then
    # those of the kernel in its own order.
    batch_groups = b.get_integer(op, "batch_group_count")
    groups = batch_groups * b.get_integer(op, "feature_group_count")
    feature, own_feature = dims.output_feature_dimension, dims.kernel_output_feature_dimension
    is_cut = groups > 1 and kernel_shape[own_feature] != groups
    loops = stages.name_loops(rank + is_cut)
    group = loops[feature]
    output_at = loops[:feature] + loops[feature + is_cut :]
    summed = iter(stages.name_loops(rank - 1, len(loops)))
    kernel_at = [output_at[feature] if dim == own_feature else next(summed) for dim in range(rank)]

    image_at, image_shape = [""] * rank, measure(image)
    image_at[dims.input_batch_dimension] = output_at[dims.output_batch_dimension]
    image_at[dims.input_feature_dimension] = kernel_at[dims.kernel_input_feature_dimension]
    inferred = {
        dims.output_batch_dimension: divide(image_shape[dims.input_batch_dimension], batch_groups),
        feature: kernel_shape[own_feature],
    }
    for window, given, own, made in zip(
        windows,
        dims.input_spatial_dimensions,
        dims.kernel_spatial_dimensions,
        dims.output_spatial_dimensions,
        strict=True,
    ):
        image_at[given] = window.subscript(output_at[made], kernel_at[own])
        inferred[made] = window.count(image_shape[given])
    shape = [inferred[dim] for dim in range(rank)]

    if groups > 1:
        dim = dims.input_batch_dimension if batch_groups > 1 else dims.input_feature_dimension
        image = _cut(image, dim, groups)
        image_at.insert(dim, group)
    if is_cut:
        kernel = _cut(kernel, own_feature, groups)
        kernel_at.insert(own_feature, group)
        shape[feature : feature + 1] = [groups, divide(shape[feature], groups)]
    (result,) = stages.generic(
        "convolution",
        [(image, image_at), (kernel, kernel_at)],
        [(stages.fill(shape, zero), loops)],
        len(loops) + rank - 1,
        lambda x: [multiply_add(*x)],
    )
    return stages.collapse(result, [1 + (is_cut and dim == feature) for dim in range(rank)])


def _cut(tensor: Value, dim: int, groups: int) -> Value:
    shape = measure(tensor)
    lengths = [1 + (each == dim) for each in range(len(shape))]
    shape[dim : dim + 1] = [groups, divide(shape[dim], groups)]
    return stages.expand(tensor, lengths, shape)
