"""Rewrites of the program that make faster code, before its ops are converted."""

from __future__ import annotations

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import builder as b
from . import stages
from .builder import Op, Value
from .sizes import measure

_BROADCASTS = ("stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim")
# In longer rows, the sum across a vector at the end of each hardly shows.
_MAX_TURNED_COLUMNS = 256
_MIN_TURNED_ROWS = 16
# Fewer products do not pay for a transpose.
_MIN_STEPS = 8


def rewrite(module: Op) -> None:
    rules = {"stablehlo.divide": _multiply_by_reciprocal, "stablehlo.dot_general": _turn_matrix}
    for op in list(b.walk(module)):
        if op.name in rules and not op.parent.name.startswith("stablehlo."):
            with ir.InsertionPoint(op), op.location:
                value = rules[op.name](op)
            if value is not None:
                op.result.replace_all_uses_with(value)
                op.erase()


def _invert(tensor: Value) -> Value:
    if broadcast := b.get_maker(tensor, *_BROADCASTS):
        inverse = _invert(broadcast.operands[0])
        copy = broadcast.clone().operation
        copy.operands[0] = inverse
        result: Value = copy.result
        return result

    def body(x: Value) -> Value:
        one = b.emit("arith.constant", type=x.type, value=ir.FloatAttr.get(x.type, 1))
        return b.emit("arith.divf", one, x)

    inputs = [(tensor, stages.name_loops(tensor.type.rank))]
    return stages.compute("reciprocal", measure(tensor), tensor.type.element_type, inputs, body)


def _multiply_by_reciprocal(op: Op) -> Value | None:
    """XLA does this to a divisor that is constant or broadcast, so the quotients are JAX's."""
    dividend, divisor = op.operands
    is_wide = isinstance(divisor.type.element_type, ir.F32Type | ir.F64Type)
    if not is_wide or not b.get_maker(divisor, "stablehlo.constant", *_BROADCASTS):
        return None
    return b.emit("stablehlo.multiply", dividend, _invert(divisor), type=op.result.type)


def _is_inside(value: Value, loop: Op) -> bool:
    owner: Op = value.owner
    op = (owner.owner if isinstance(owner, ir.Block) else owner).operation
    while op is not None and op != loop:
        op = op.parent and op.parent.operation
    return op is not None


def _get_bound(index: Value) -> int | None:
    cast = b.get_maker(index, "arith.index_cast")
    extract = b.get_maker(cast.operands[0], "tensor.extract") if cast else None
    return b.get_number(extract.operands[0]) if extract else None


def _is_long_loop(op: Op) -> bool:
    if op.name != "scf.for":
        return bool(op.name == "scf.while")
    first, end = _get_bound(op.operands[0]), _get_bound(op.operands[1])
    return first is None or end is None or end - first >= _MIN_STEPS


def _turn_matrix(op: Op) -> Value | None:
    """In a loop, `w @ h` becomes `h @ w.T`, with the transpose made once before the loop.

    Each lane then has a sum of its own.
    """
    loop, ranks = op.parent.operation, [x.type.rank for x in op.operands]
    if not _is_long_loop(loop) or sorted(ranks) != [1, 2] or op.result.type.rank != 1:
        return None
    dims = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])
    side = ranks.index(2)
    summed = [dims.lhs_contracting_dimensions, dims.rhs_contracting_dimensions][side]
    matrix, vector = op.operands[side], op.operands[1 - side]
    if len(summed) != 1:
        return None
    (dim,) = summed
    transpose = b.get_maker(matrix, "stablehlo.transpose")
    if transpose and _is_inside(matrix, loop):
        matrix, dim = transpose.operands[0], b.get_integers(transpose, "permutation")[dim]
    rows, columns = b.get_shape(matrix)
    suits = rows >= _MIN_TURNED_ROWS and 0 < columns <= _MAX_TURNED_COLUMNS
    if dim != 1 or not suits or _is_inside(matrix, loop):
        return None
    with ir.InsertionPoint(loop):
        type = b.tensor_type([columns, rows], matrix.type.element_type)
        turned = b.emit("stablehlo.transpose", matrix, type=type, permutation=[1, 0])
    dims = stablehlo.DotDimensionNumbers.get([], [], [0], [0])
    return b.emit(
        "stablehlo.dot_general", vector, turned, type=op.result.type, dot_dimension_numbers=dims
    )
