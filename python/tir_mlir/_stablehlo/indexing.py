"""Subscripts that are data. A slice that sticks out is moved inside, but a scatter drops it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import builder as b
from . import composites, stages
from .builder import Op, Value
from .sizes import Size, Sizes, apply, from_index, hoist, to_value

_T = TypeVar("_T")


def _get_others(rank: int, dims: Sequence[int]) -> list[int]:
    return [dim for dim in range(rank) if dim not in dims]


def _insert(batch: Sequence[_T], indices: Value, vector_dim: int, component: _T) -> list[_T]:
    """The subscripts of one component of an index vector."""
    if vector_dim == indices.type.rank:
        return list(batch)
    return [*batch[:vector_dim], component, *batch[vector_dim:]]


def _clamp(start: Value, unsigned: bool, limit: Size) -> Size:
    index = from_index(b.to_index(start, unsigned))
    if unsigned and start.type == b.integer_type(64):
        index = apply("arith.minui", index, limit)
    return apply("arith.minsi", apply("arith.maxsi", index, 0), limit)


def _place(starts: Sequence[Value], whole: Sequence[Size], part: Sequence[Size]) -> list[Size]:
    return [
        0 if size == length else _clamp(b.extract(start), b.is_unsigned(start), size - length)
        for start, size, length in zip(starts, whole, part, strict=True)
    ]


def convert_slice(op: Op, sizes: Sizes) -> list[Value]:
    """jaxlib's pass would take a large `ui64` for a negative start."""
    operand, *starts = op.operands
    part = b.get_integers(op, "slice_sizes")
    return [stages.cut(b.signless(operand), _place(starts, sizes.get_shape(operand), part), part)]


def convert_update_slice(op: Op, sizes: Sizes) -> list[Value]:
    """jaxlib's pass takes no dynamic size."""
    operand, update, *starts = op.operands
    offsets = _place(starts, sizes.get_shape(operand), sizes.get_shape(update))
    return [stages.insert(b.signless(update), b.signless(operand), offsets, [1] * len(offsets))]


def convert_gather(op: Op, sizes: Sizes) -> list[Value]:
    operand, indices = b.signless(op.operands[0]), b.signless(op.operands[1])
    dims = stablehlo.GatherDimensionNumbers(op.attributes["dimension_numbers"])
    shape, window = sizes.get_shape(op.result), sizes.get_slice_sizes(op)
    # Each of these maps a dimension of an operand to a loop.
    kept = _get_others(operand.type.rank, dims.collapsed_slice_dims + dims.operand_batching_dims)
    loops = dict(zip(kept, dims.offset_dims, strict=True))
    batch = dict(
        zip(
            _get_others(indices.type.rank, [dims.index_vector_dim]),
            _get_others(op.result.type.rank, dims.offset_dims),
            strict=True,
        )
    )
    for own, other in zip(
        dims.operand_batching_dims, dims.start_indices_batching_dims, strict=True
    ):
        loops[own] = batch[other]
    whole = sizes.get_shape(op.operands[0])
    limits = [hoist(whole[dim] - window[dim]) for dim in dims.start_index_map]
    unsigned = b.is_unsigned(op.operands[1])

    def body(*starts: Value) -> Value:
        at = [stages.get_loop(loops[dim]) if dim in loops else 0 for dim in range(len(whole))]
        for dim, start, limit in zip(dims.start_index_map, starts, limits, strict=True):
            at[dim] += _clamp(start, unsigned, limit)
        return stages.read(operand, at)

    names = [f"d{loop}" for loop in batch.values()]
    inputs = [
        (indices, _insert(names, indices, dims.index_vector_dim, str(component)))
        for component in range(len(limits))
    ]
    return [stages.compute("gather", shape, operand.type.element_type, inputs, body)]


def convert_scatter(op: Op, sizes: Sizes) -> list[Value]:
    if len(op.results) != 1:
        raise b.Unsupported("it updates several tensors at once; give each a scatter of its own")
    operand, indices, updates = map(b.signless, op.operands)
    dims = stablehlo.ScatterDimensionNumbers(op.attributes["scatter_dimension_numbers"])
    whole = sizes.get_shape(op.operands[0])
    kept = _get_others(len(whole), dims.inserted_window_dims + dims.input_batching_dims)
    loops = dict(zip(kept, dims.update_window_dims, strict=True))
    window = {dim: sizes.get_shape(op.operands[2])[loop] for dim, loop in loops.items()}
    batch = dict(
        zip(
            _get_others(indices.type.rank, [dims.index_vector_dim]),
            _get_others(updates.type.rank, dims.update_window_dims),
            strict=True,
        )
    )
    for own, other in zip(
        dims.input_batching_dims, dims.scatter_indices_batching_dims, strict=True
    ):
        loops[own] = batch[other]
    indexed = dims.scattered_dims_to_operand_dims
    counts = [to_value(stages.clamp_to_zero(whole[d] - window.get(d, 1) + 1)) for d in indexed]

    def locate(subscripts: list[Value]) -> list[Value]:
        at = [from_index(subscripts[loops[d]]) if d in loops else 0 for d in range(len(whole))]
        vector, flags = [subscripts[loop] for loop in batch.values()], []
        for component, (dim, count) in enumerate(zip(indexed, counts, strict=True)):
            place = _insert(vector, indices, dims.index_vector_dim, b.constant(component))
            start = b.to_index(b.extract(indices, place), b.is_unsigned(op.operands[1]))
            flags.append(b.compare("ult", start, count))
            at[dim] += from_index(start)
        return [*map(to_value, at), b.conjoin(flags)]

    element = b.get_element_type(op.result)
    if element != operand.type.element_type:
        raise b.Unsupported("it combines in a wider type; convert its operands to that first")
    scatter = b.create("tir_graph.scatter", [updates, operand], [operand.type], 2)
    b.fill_region(
        scatter.regions[0], [ir.IndexType.get()] * updates.type.rank, "tir_graph.yield", locate
    )
    if b.spell(op.regions[0].blocks[0]) != ["x1"]:
        composites.fill_region(scatter.regions[1], [element] * 2, element, b.on_scalars(op))
    return list(scatter.results)
