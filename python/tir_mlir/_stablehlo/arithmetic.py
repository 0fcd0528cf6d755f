"""Constants and arithmetic, where jaxlib's pass would be wrong for us, or slow."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import builder as b
from . import stages
from .builder import Op, Value
from .sizes import Size, Sizes


def get_zero(element: Any) -> Value:
    if isinstance(element, ir.ComplexType):
        part = ir.FloatAttr.get(element.element_type, 0)
        return b.emit("complex.constant", type=element, value=ir.ArrayAttr.get([part, part]))
    if isinstance(element, ir.FloatType):
        return b.emit("arith.constant", type=element, value=ir.FloatAttr.get(element, 0))
    return b.constant(0, element)


def _name_product_and_sum(element: Any) -> tuple[str, str]:
    if isinstance(element, ir.ComplexType):
        return "complex.mul", "complex.add"
    if isinstance(element, ir.FloatType):
        return "arith.mulf", "arith.addf"
    return ("arith.andi", "arith.ori") if element.width == 1 else ("arith.muli", "arith.addi")


def add(left: Value, right: Value) -> Value:
    return b.emit(_name_product_and_sum(left.type)[1], left, right)


def multiply_add(left: Value, right: Value, total: Value) -> Value:
    return add(total, b.emit(_name_product_and_sum(total.type)[0], left, right))


def convert_elements(tensor: Value, like: Value) -> Value:
    """`tensor`, with the signless form of the elements of `like`."""
    if tensor.type.element_type != like.type.element_type:
        type = b.tensor_type(b.get_shape(tensor), like.type.element_type)
        tensor = b.emit("stablehlo.convert", tensor, type=type)
    return b.signless(tensor)


def convert_constant(op: Op, sizes: Sizes) -> list[Value] | None:
    """jaxlib's MLIR and ours do not agree on how many booleans lie in a byte."""
    if isinstance(op.result.type.element_type, ir.ComplexType):
        return None
    elements = op.attributes["value"]
    if not isinstance(elements, ir.DenseElementsAttr):
        if "__elided__" in str(elements):
            raise b.Unsupported("its elements were left out of the text; print all of them")
        return None
    if b.get_element_type(op.result) != b.integer_type(1) or elements.is_splat:
        return None
    flags = np.array(elements, np.int8)
    wide = ir.DenseElementsAttr.get(flags.data)
    constant = b.emit("arith.constant", type=wide.type, value=wide)
    return [b.emit("stablehlo.convert", constant, type=op.result.type)]


def convert_allocation(op: Op, sizes: Sizes) -> list[Value]:
    """Zeros, so that no result shows what was in memory."""
    shape = (
        sizes.get_requested_shape(op.result, op.operands[0])
        if op.operands
        else b.get_shape(op.result)
    )
    return [stages.fill(shape, get_zero(b.get_element_type(op.result)))]


def convert_erf(op: Op, sizes: Sizes) -> list[Value]:
    """jaxlib would expand it."""
    x = op.operands[0]
    inputs = [(x, stages.name_loops(x.type.rank))]
    shape, element = sizes.get_shape(x), x.type.element_type
    return [stages.compute("erf", shape, element, inputs, lambda x: b.emit("math.erf", x))]


def convert_dot(op: Op, sizes: Sizes) -> list[Value] | None:
    """jaxlib's pass would extend unsigned operands by their sign, and round wide ones first.

    It also takes no `algorithm`, which can only ask for less precision than we have.
    """
    left, right = op.operands
    is_uniform = left.type.element_type == right.type.element_type == op.result.type.element_type
    if is_uniform and "algorithm" not in op.attributes:
        return None
    like = max([op.result, left, right], key=_get_precision)
    operands = [
        b.conform(convert_elements(x, like), b.tensor_type(b.get_shape(x), like.type.element_type))
        for x in (left, right)
    ]
    type = b.tensor_type(b.get_shape(op.result), like.type.element_type)
    dims = op.attributes["dot_dimension_numbers"]
    product = b.emit("stablehlo.dot_general", *operands, type=type, dot_dimension_numbers=dims)
    return [convert_elements(product, op.result)]


def convert_transposed_dot(op: Op, sizes: Sizes) -> list[Value] | None:
    """An `einsum` is a product and a transpose. As one op, it leaves its result as it is read."""
    dot = b.get_maker(op.operands[0], "stablehlo.dot_general")
    if not dot or dot.parent != op.parent or len(list(dot.result.uses)) != 1:
        return None
    if any(x.type.element_type != op.result.type.element_type for x in dot.operands):
        return None
    dims = stablehlo.DotDimensionNumbers(dot.attributes["dot_dimension_numbers"])
    order, rank = b.get_integers(op, "permutation"), op.result.type.rank
    batch = [dims.lhs_batching_dimensions, dims.rhs_batching_dimensions]
    summed = [dims.lhs_contracting_dimensions, dims.rhs_contracting_dimensions]
    # The product's own dimensions are its batches, its rows and its columns.
    loops = [order.index(dim) for dim in range(rank)]
    free, inputs = iter(loops[len(batch[0]) :]), []
    extents: dict[int, Size] = {}
    for operand, batched, contracted in zip(dot.operands, batch, summed, strict=True):
        known = dict(zip(batched, loops, strict=False))
        known |= {dim: rank + n for n, dim in enumerate(contracted)}
        at = [known[dim] if dim in known else next(free) for dim in range(operand.type.rank)]
        extents |= dict(zip(at, sizes.get_shape(operand), strict=True))
        inputs.append((b.signless(operand), [f"d{loop}" for loop in at]))
    zero = get_zero(b.get_element_type(op.result))
    output = (stages.fill([extents[loop] for loop in range(rank)], zero), stages.name_loops(rank))
    return stages.generic("einsum", inputs, [output], len(extents), lambda x: [multiply_add(*x)])


def _get_precision(tensor: Value) -> tuple[int, int]:
    element = tensor.type.element_type
    if isinstance(element, ir.ComplexType):
        return 2, ir.FloatType(element.element_type).width
    return isinstance(element, ir.FloatType), element.width
