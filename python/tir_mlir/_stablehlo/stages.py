"""Writes `linalg.generic` and the ops of the tensor dialect. All tensors here are signless."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from jaxlib.mlir import ir

from . import builder as b
from .builder import Body, Value
from .sizes import Size, apply, from_index, hoist, is_at_most, measure, to_value

# A tensor and its subscripts, such as `d0 * 2 + d3`.
Operand: TypeAlias = tuple[Value, Sequence[str]]


def name_loops(count: int, start: int = 0) -> list[str]:
    return [f"d{loop}" for loop in range(start, start + count)]


def get_loop(loop: int) -> Size:
    """In the body of a stage."""
    return from_index(b.emit("linalg.index", type=ir.IndexType.get(), dim=loop))


def split_sizes(sizes: Sequence[Size]) -> tuple[list[int], list[Value]]:
    """As an op stores them: an attribute, and the operands that fill its gaps."""
    static = [size if isinstance(size, int) else b.DYNAMIC for size in sizes]
    return static, [to_value(size) for size in sizes if not isinstance(size, int)]


def empty(shape: Sequence[Size], element: ir.Type) -> Value:
    return b.emit("tensor.empty", *split_sizes(shape)[1], type=b.tensor_type(shape, element))


def generic(
    name: str, inputs: Sequence[Operand], outputs: Sequence[Operand], loops: int, body: Body
) -> list[Value]:
    """The loops that the outputs lack are reductions."""
    names = name_loops(loops)
    maps = ", ".join(
        f"affine_map<({', '.join(names)}) -> ({', '.join(at)})>" for _, at in [*inputs, *outputs]
    )
    kinds = ", ".join(
        f"#linalg.iterator_type<{'parallel' if loop in outputs[0][1] else 'reduction'}>"
        for loop in names
    )
    op = b.create(
        "linalg.generic",
        [[tensor for tensor, _ in operands] for operands in (inputs, outputs)],
        [tensor.type for tensor, _ in outputs],
        1,
        segmented=True,
        indexing_maps=ir.Attribute.parse(f"[{maps}]"),
        iterator_types=ir.Attribute.parse(f"[{kinds}]"),
    )
    op.attributes["tir.name"] = ir.StringAttr.get(name)
    types = [tensor.type.element_type for tensor, _ in [*inputs, *outputs]]
    b.fill_region(op.regions[0], types, "linalg.yield", body)
    return list(op.results)


def compute(
    name: str,
    shape: Sequence[Size],
    element: ir.Type,
    inputs: Sequence[Operand],
    body: Callable[..., Value],
) -> Value:
    """A map. `body` gets an element of each input."""
    output = (empty(shape, element), name_loops(len(shape)))
    return generic(name, inputs, [output], len(shape), lambda x: [body(*x[:-1])])[0]


def fill(shape: Sequence[Size], scalar: Value) -> Value:
    output = empty(shape, scalar.type)
    op = b.create("linalg.fill", [scalar, output], [output.type], 1, segmented=True)
    b.fill_region(op.regions[0], [scalar.type] * 2, "linalg.yield", lambda x: x[:1])
    result: Value = op.result
    return result


def read(tensor: Value, at: Sequence[Size]) -> Value:
    return b.extract(tensor, [*map(to_value, at)])


def _slice(
    name: str,
    tensors: Sequence[Value],
    type: ir.Type,
    offsets: Sequence[Size],
    shape: Sequence[Size],
    strides: list[int],
) -> Value:
    static_offsets, dynamic_offsets = split_sizes(offsets)
    static_sizes, dynamic_sizes = split_sizes(shape)
    result: Value = b.create(
        name,
        [*tensors, dynamic_offsets, dynamic_sizes, []],
        [type],
        segmented=True,
        static_offsets=static_offsets,
        static_sizes=static_sizes,
        static_strides=strides,
    ).result
    return result


def cut(whole: Value, offsets: Sequence[Size], shape: Sequence[Size]) -> Value:
    type = b.tensor_type(shape, whole.type.element_type)
    return _slice("tensor.extract_slice", [whole], type, offsets, shape, [1] * len(shape))


def insert(part: Value, whole: Value, offsets: Sequence[Size], strides: list[int]) -> Value:
    return _slice("tensor.insert_slice", [part, whole], whole.type, offsets, measure(part), strides)


def reverse(tensor: Value, dims: Sequence[int]) -> Value:
    shape = [*map(hoist, measure(tensor))]

    def body() -> Value:
        at = [*map(get_loop, range(len(shape)))]
        return read(tensor, [shape[d] - 1 - i if d in dims else i for d, i in enumerate(at)])

    return compute("reverse", shape, tensor.type.element_type, [], body) if dims else tensor


def pad(
    tensor: Value,
    padding: Value,
    low: Sequence[Size],
    high: Sequence[Size],
    interior: Sequence[Size],
) -> Value:
    """`low` and `high` may be negative."""
    if all(size == 0 for size in [*low, *high, *interior]):
        return tensor
    sizes, steps = [*map(hoist, measure(tensor))], [hoist(gap + 1) for gap in interior]
    lows, spans = [*map(hoist, low)], [*map(dilate, sizes, steps)]
    shape = [clamp_to_zero(sum(parts)) for parts in zip(lows, spans, high, strict=True)]

    def body() -> Value:
        at, flags = [], []
        for dim, step in enumerate(steps):
            index = get_loop(dim) - lows[dim]
            flags += [is_at_most(0, index)] if lows[dim] != 0 else []
            flags += [is_at_most(index + 1, spans[dim])] if high[dim] != 0 else []
            if step != 1:
                quotient = apply("arith.floordivsi", index, step)
                flags.append(is_at_most(index, quotient * step))
                index = quotient
            at.append(index)
        inside = b.conjoin(flags)
        return b.choose(inside, [padding.type], lambda: [read(tensor, at)], lambda: [padding])[0]

    return compute("pad", shape, padding.type, [], body)


def clamp_to_zero(size: Size) -> Size:
    return max(size, 0) if isinstance(size, int) else apply("arith.maxsi", size, 0)


def dilate(size: Size, step: Size) -> Size:
    """From the first to the last of `size` elements that are `step` apart."""
    return size if step == 1 else clamp_to_zero((size - 1) * step + 1)


def _to_reassociation(lengths: Sequence[int]) -> ir.Attribute:
    ends = [sum(lengths[:count]) for count in range(len(lengths) + 1)]
    return ir.Attribute.parse(str([[*range(*pair)] for pair in itertools.pairwise(ends)]))


def _collapse_type(tensor: Any, lengths: Sequence[int]) -> ir.Type:
    sizes = iter(tensor.shape)
    groups = [[*itertools.islice(sizes, length)] for length in lengths]
    shape = [b.DYNAMIC if b.DYNAMIC in group else math.prod(group) for group in groups]
    return b.tensor_type(shape, tensor.element_type)


def collapse(tensor: Value, lengths: Sequence[int]) -> Value:
    """Each dimension of the result joins as many as `lengths` says."""
    if len(lengths) == tensor.type.rank:
        return tensor
    type, groups = _collapse_type(tensor.type, lengths), _to_reassociation(lengths)
    return b.emit("tensor.collapse_shape", tensor, type=type, reassociation=groups)


def expand(tensor: Value, lengths: Sequence[int], shape: Sequence[Size]) -> Value:
    """The reverse of `collapse`."""
    if len(lengths) == len(shape):
        return tensor
    type = b.tensor_type(shape, tensor.type.element_type)
    static, dynamic = split_sizes(shape)
    return b.emit(
        "tensor.expand_shape",
        b.conform(tensor, _collapse_type(type, lengths)),
        *dynamic,
        type=type,
        reassociation=_to_reassociation(lengths),
        static_output_shape=static,
    )
