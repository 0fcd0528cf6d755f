"""Constants and arithmetic, where jaxlib's pass would be wrong for us, or slow."""

from __future__ import annotations

from typing import Any

import numpy as np
from jaxlib.mlir import ir

from . import builder as b
from . import stages
from .builder import Op, Value
from .sizes import Sizes


def get_zero(element: Any) -> Value:
    if isinstance(element, ir.ComplexType):
        part = ir.FloatAttr.get(element.element_type, 0)
        return b.emit("complex.constant", type=element, value=ir.ArrayAttr.get([part, part]))
    if isinstance(element, ir.FloatType):
        return b.emit("arith.constant", type=element, value=ir.FloatAttr.get(element, 0))
    return b.constant(0, element)


def multiply_add(left: Value, right: Value, total: Value) -> Value:
    if isinstance(total.type, ir.ComplexType):
        multiply, add = "complex.mul", "complex.add"
    elif isinstance(total.type, ir.FloatType):
        multiply, add = "arith.mulf", "arith.addf"
    elif total.type == b.integer_type(1):
        multiply, add = "arith.andi", "arith.ori"
    else:
        multiply, add = "arith.muli", "arith.addi"
    return b.emit(add, total, b.emit(multiply, left, right))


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


def _get_precision(tensor: Value) -> tuple[int, int]:
    element = tensor.type.element_type
    if isinstance(element, ir.ComplexType):
        return 2, ir.FloatType(element.element_type).width
    return isinstance(element, ir.FloatType), element.width
