"""The ops that only move elements, where jaxlib's pass takes no dynamic size or makes slow code."""

from __future__ import annotations

from . import builder as b
from . import stages
from .builder import Op, Value
from .sizes import Size, Sizes, apply, from_index, hoist, measure, multiply, to_value


def convert_size(op: Op, sizes: Sizes) -> list[Value]:
    size = to_value(measure(op.operands[0])[b.get_integer(op, "dimension")])
    return [b.wrap(b.emit("arith.index_cast", size, type=b.get_element_type(op.result)))]


def convert_broadcast(op: Op, sizes: Sizes) -> list[Value]:
    operand = b.signless(op.operands[0])
    shape = sizes.get_requested_shape(op.result, op.operands[1])
    own, dims = sizes.get_shape(op.operands[0]), b.get_integers(op, "broadcast_dimensions")
    element = operand.type.element_type
    # A dynamic size may turn out to be 1, and is then repeated. JAX never relies on that.
    if sizes.are_from_jax or all(
        isinstance(n, int) or n == shape[d] for n, d in zip(own, dims, strict=True)
    ):
        at = ["0" if size == 1 else f"d{dim}" for size, dim in zip(own, dims, strict=True)]
        return [stages.compute("broadcast", shape, element, [(operand, at)], lambda x: x)]
    steps = []
    for size, dim in zip(own, dims, strict=True):
        have, want = to_value(size), to_value(shape[dim])
        is_unit = b.compare("eq", have, b.constant(1))
        fits = b.emit("arith.ori", is_unit, b.compare("eq", have, want))
        b.create("tir.check", [fits, have, want], message="a size of {} cannot be broadcast to {}")
        steps.append(from_index(b.emit("arith.select", is_unit, b.constant(0), b.constant(1))))

    def body() -> Value:
        return stages.read(
            operand, [stages.get_loop(d) * n for d, n in zip(dims, steps, strict=True)]
        )

    return [stages.compute("broadcast", shape, element, [], body)]


def convert_iota(op: Op, sizes: Sizes) -> list[Value]:
    shape, wide = sizes.get_requested_shape(op.result, op.operands[0]), b.integer_type(64)

    def body() -> Value:
        position = to_value(stages.get_loop(b.get_integer(op, "iota_dimension")))
        return b.emit("arith.index_cast", position, type=wide)

    positions = stages.compute("iota", shape, wide, [], body)
    type = b.tensor_type(shape, op.result.type.element_type)
    return [b.emit("stablehlo.convert", positions, type=type)]


def _group_dimensions(old: list[Size], new: list[Size]) -> tuple[list[int], list[int]]:
    """Cuts two shapes into runs with equal products, and gives the lengths of those."""
    cuts = [(0, 0)]
    for i in range(1, len(old)):
        for j in range(cuts[-1][1] + 1, len(new)):
            if multiply(old[:i]) == multiply(new[:j]) or multiply(old[i:]) == multiply(new[j:]):
                cuts.append((i, j))
                break
    pairs = list(zip(cuts, [*cuts[1:], (len(old), len(new))], strict=True)) if old and new else []
    return [end[0] - start[0] for start, end in pairs], [end[1] - start[1] for start, end in pairs]


def convert_reshape(op: Op, sizes: Sizes) -> list[Value]:
    is_dynamic = len(op.operands) == 2
    shape = (
        sizes.get_requested_shape(op.result, op.operands[1])
        if is_dynamic
        else sizes.get_shape(op.result)
    )
    joined, parted = _group_dimensions(sizes.get_shape(op.operands[0]), shape)
    return [stages.expand(stages.collapse(b.signless(op.operands[0]), joined), parted, shape)]


def convert_concatenate(op: Op, sizes: Sizes) -> list[Value]:
    dim = b.get_integer(op, "dimension")
    parts = [b.signless(part) for part in op.operands if b.get_shape(part)[dim] != 0]
    shapes = [*map(b.get_shape, parts)]
    shape = [max(column) for column in zip(*shapes, strict=True)]
    lengths = [each[dim] for each in shapes]
    shape[dim] = b.DYNAMIC if b.DYNAMIC in lengths else sum(lengths)
    type = b.tensor_type(shape, b.get_element_type(op.result))
    return [b.emit("tensor.concat", *parts, type=type, dim=dim)]


def convert_reverse(op: Op, sizes: Sizes) -> list[Value]:
    return [stages.reverse(b.signless(op.operands[0]), b.get_integers(op, "dimensions"))]


def convert_pad(op: Op, sizes: Sizes) -> list[Value]:
    operand, padding, *amounts = op.operands
    names = ["edge_padding_low", "edge_padding_high", "interior_padding"]
    low, high, interior = (
        map(sizes.get_elements, amounts)
        if amounts
        else (b.get_integers(op, name) for name in names)
    )
    return [stages.pad(b.signless(operand), b.extract(padding), low, high, interior)]


def convert_real_dynamic_slice(op: Op, sizes: Sizes) -> list[Value]:
    operand = b.signless(op.operands[0])
    starts, limits, strides = map(sizes.get_elements, op.operands[1:])
    shape: list[Size] = []
    for dim, static in enumerate(b.get_shape(op.result)):
        length, stride = limits[dim] - starts[dim], strides[dim]
        count = length if stride == 1 else apply("arith.floordivsi", length + stride - 1, stride)
        shape.append(count if static == b.DYNAMIC else static)
    offsets, steps = [*map(hoist, starts)], [*map(hoist, strides)]

    def body() -> Value:
        return stages.read(
            operand, [stages.get_loop(d) * steps[d] + offsets[d] for d in range(len(shape))]
        )

    return [stages.compute("slice", shape, operand.type.element_type, [], body)]
