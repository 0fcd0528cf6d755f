"""Convolutions. jaxlib's pass takes no dynamic padding, and is slow on a dilated image."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import builder as b
from . import stages
from .arithmetic import add, convert_elements, get_zero, multiply_add
from .builder import Op, Value
from .sizes import Size, Sizes, divide, measure
from .windows import Window, make_windows, pad_for_windows

# Each phase of a transposed convolution is a convolution to compile.
_MAX_PHASES = 16
_FEW_FEATURES = 4
_MAX_GROWTH = 4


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


@dataclass
class _Phase:
    """Along one dimension: every `step`-th output, from `offset` on."""

    step: int
    offset: int
    outputs: int
    # It meets every `step`-th tap, from this one on.
    first_tap: int
    taps: int
    # Where its first window starts in the image.
    start: int


def _list_phases(window: Window, length: int) -> list[_Phase]:
    """Those that have outputs and taps."""
    step, low, size = window.base_dilation, cast(int, window.low), cast(int, window.size)
    phases = []
    for offset in range(step):
        first = (low - offset) % step
        outputs, taps = len(range(offset, length, step)), len(range(first, size, step))
        if outputs and taps:
            phases.append(
                _Phase(step, offset, outputs, first, taps, (offset + first - low) // step)
            )
    return phases


def _convolve_phases(op: Op, image: Value, kernel: Value, windows: Sequence[Window]) -> Value:
    """Does not multiply the zeros that a dilation of the image puts in.

    Every n-th output meets the image with every n-th tap, and so is a plain convolution.
    """
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, zero = image.type.rank, get_zero(image.type.element_type)
    shape: list[Size] = [*b.get_shape(op.result)]
    if shape[dims.output_batch_dimension] == b.DYNAMIC:
        shape[dims.output_batch_dimension] = measure(image)[dims.input_batch_dimension]
    by_dim = [
        _list_phases(window, cast(int, shape[made]))
        for window, made in zip(windows, dims.output_spatial_dimensions, strict=True)
    ]
    # One padding serves all phases.
    low: list[Size] = [0] * rank
    high = list(low)
    for phases, given in zip(by_dim, dims.input_spatial_dimensions, strict=True):
        low[given] = before = -min((phase.start for phase in phases), default=0)
        end = max((phase.start + phase.outputs + phase.taps - 1 for phase in phases), default=0)
        high[given] = end - measure(image)[given]
        for phase in phases:
            phase.start += before
    image = stages.pad(image, zero, low, high, [0] * rank)

    products = _multiply_taps(op, image, kernel) if _has_few_features(op, kernel) else None
    result = stages.fill(shape, zero)
    for each in itertools.product(*by_dim):
        offsets, strides = [0] * rank, [1] * rank
        for phase, made in zip(each, dims.output_spatial_dimensions, strict=True):
            offsets[made], strides[made] = phase.offset, phase.step
        part = (
            _convolve_phase(op, image, kernel, each)
            if products is None
            else _add_taps(op, products, each)
        )
        result = stages.insert(part, result, offsets, strides)
    return result


def _convolve_phase(op: Op, image: Value, kernel: Value, phases: Sequence[_Phase]) -> Value:
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, element = image.type.rank, image.type.element_type
    starts, lengths = [0] * rank, measure(image)
    at, taps = stages.name_loops(rank), measure(kernel)
    for phase, given, own in zip(
        phases, dims.input_spatial_dimensions, dims.kernel_spatial_dimensions, strict=True
    ):
        starts[given], lengths[given] = phase.start, phase.outputs + phase.taps - 1
        at[own], taps[own] = f"d{own} * {phase.step} + {phase.first_tap}", phase.taps
    piece = stages.compute("taps", taps, element, [(kernel, at)], lambda x: x)
    windows = [Window(phase.taps) for phase in phases]
    return _convolve(op, stages.cut(image, starts, lengths), piece, windows)


def _has_few_features(op: Op, kernel: Value) -> bool:
    """As the last layer of a decoder has. They would leave most of a vector empty."""
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    shape = b.get_shape(kernel)
    inputs = shape[dims.kernel_input_feature_dimension]
    return (
        b.get_integer(op, "batch_group_count") == b.get_integer(op, "feature_group_count") == 1
        and kernel.type.has_static_shape
        and shape[dims.kernel_output_feature_dimension] <= _FEW_FEATURES
        # The products are kept, and so must not be much larger than the image.
        and 0 < math.prod(shape) <= _MAX_GROWTH * inputs**2
        # Each would be rounded.
        and not isinstance(kernel.type.element_type, ir.F16Type | ir.BF16Type)
    )


def _multiply_taps(op: Op, image: Value, kernel: Value) -> Value:
    """Each pixel by each tap, in one matrix product: by batch, pixel, and then tap and feature."""
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, element = image.type.rank, image.type.element_type

    def arrange(tensor: Value, order: list[int]) -> Value:
        shape, at = [measure(tensor)[dim] for dim in order], [order.index(d) for d in range(rank)]
        inputs = [(tensor, [f"d{loop}" for loop in at])]
        return stages.compute("transpose", shape, element, inputs, lambda x: x)

    pixels = arrange(
        image,
        [dims.input_batch_dimension, *dims.input_spatial_dimensions, dims.input_feature_dimension],
    )
    inner, outer = dims.kernel_input_feature_dimension, dims.kernel_output_feature_dimension
    taps = arrange(kernel, [inner, *dims.kernel_spatial_dimensions, outer])
    taps = stages.collapse(taps, [1, rank - 1])
    *rows, column, summed = stages.name_loops(rank + 1)
    start = stages.fill([*measure(pixels)[:-1], measure(taps)[1]], get_zero(element))
    inputs = [(pixels, [*rows, summed]), (taps, [summed, column])]
    return stages.generic(
        "convolution", inputs, [(start, [*rows, column])], rank + 1, lambda x: [multiply_add(*x)]
    )[0]


def _add_taps(op: Op, products: Value, phases: Sequence[_Phase]) -> Value:
    dims = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, kernel_shape = products.type.rank, b.get_shape(op.operands[1])
    batch, feature = dims.output_batch_dimension, dims.output_feature_dimension
    features = kernel_shape[dims.kernel_output_feature_dimension]
    shape, at = {batch: measure(products)[0], feature: features}, [f"d{batch}"]
    loops, tap = stages.name_loops(len(phases), rank), "0"
    for phase, loop, own, made in zip(
        phases, loops, dims.kernel_spatial_dimensions, dims.output_spatial_dimensions, strict=True
    ):
        shape[made] = phase.outputs
        at.append(f"d{made} + {loop} + {phase.start}")
        tap = f"({tap}) * {kernel_shape[own]} + {loop} * {phase.step} + {phase.first_tap}"
    extents = stages.empty([phase.taps for phase in phases], b.integer_type(8))
    start = stages.fill([shape[dim] for dim in range(rank)], get_zero(products.type.element_type))
    return stages.generic(
        "overlap",
        [(products, [*at, f"({tap}) * {features} + d{feature}"]), (extents, loops)],
        [(start, stages.name_loops(rank))],
        rank + len(loops),
        lambda x: [add(x[2], x[0])],
    )[0]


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
