"""The reductions that jaxlib's pass does not take, or would leave slow."""

from __future__ import annotations

from jaxlib.mlir import ir

from . import builder as b
from . import stages
from .builder import Op, Value
from .sizes import Sizes


def _find_extreme(op: Op) -> str | None:
    """`max` or `min`, if `op` is JAX's search for the position of that."""
    dims = b.get_integers(op, "dimensions")
    if len(op.results) != 2 or b.is_used(op.results[0]) or len(dims) != 1:
        return None
    if not b.is_iota(op.operands[1], dims[0]) or b.get_number(op.operands[3]) != 0:
        return None
    if b.get_element_type(op.operands[1]).width < 32:
        return None
    for extreme, direction in [("max", "GT"), ("min", "LT")]:
        keeps = f"or({direction}(x0, x2), NE(x0, x0))"
        if b.spell(op.regions[0].blocks[0]) == [
            f"select({keeps}, x0, x2)",
            f"select(or({keeps}, and(EQ(x0, x2), LT(x1, x3))), x1, x3)",
        ]:
            return extreme
    return None


def convert_reduce(op: Op, sizes: Sizes) -> list[Value] | None:
    if extreme := _find_extreme(op):
        return _convert_argmax(op, sizes, extreme)
    count, dims = len(op.results), b.get_integers(op, "dimensions")
    if dims and 0 not in b.get_shape(op.operands[0]):
        return None
    # jaxlib's pass takes no reduction of nothing, nor one along no dimension.
    operands, shape = list(op.operands), sizes.get_shape(op.operands[0])
    at = stages.name_loops(len(shape))
    kept = [dim for dim in range(len(shape)) if dim not in dims]
    starts = [stages.fill([shape[dim] for dim in kept], b.extract(x)) for x in operands[count:]]
    return stages.generic(
        "reduce",
        [(b.signless(operand), at) for operand in operands[:count]],
        [(start, [at[dim] for dim in kept]) for start in starts],
        len(at),
        lambda x: b.on_scalars(op)(x[count:] + x[:count]),
    )


def _convert_argmax(op: Op, sizes: Sizes, extreme: str) -> list[Value]:
    """Two plain reductions, which have vector code: the maximum, and then its first place."""
    operand, positions, start = *map(b.signless, list(op.operands)[:2]), b.extract(op.operands[2])
    (dim,), rank = b.get_integers(op, "dimensions"), operand.type.rank
    shape, at = sizes.get_shape(op.operands[0]), stages.name_loops(rank)
    del shape[dim]
    kept = at[:dim] + at[dim + 1 :]
    is_float = isinstance(start.type, ir.FloatType)
    suffix = "imumf" if is_float else "ui" if b.is_unsigned(op.operands[0]) else "si"
    (best,) = stages.generic(
        extreme,
        [(operand, at)],
        [(stages.fill(shape, start), kept)],
        rank,
        lambda x: [b.emit(f"arith.{extreme}{suffix}", x[1], x[0])],
    )
    type = positions.type.element_type
    never = b.constant(2 ** (type.width - 1) - 1, type)

    def find(x: list[Value]) -> list[Value]:
        element, position, wanted, first = x
        is_best = b.compare("oeq" if is_float else "eq", element, wanted)
        if is_float:
            is_best = b.emit("arith.ori", is_best, b.compare("uno", element, element))
        return [b.emit("arith.minsi", first, b.emit("arith.select", is_best, position, never))]

    inputs = [(operand, at), (positions, at), (best, kept)]
    (first,) = stages.generic(
        f"arg{extreme}", inputs, [(stages.fill(shape, never), kept)], rank, find
    )

    def settle(position: Value) -> Value:
        """The start stands at 0, and wins if no element is as good."""
        is_start = b.compare("eq", position, never)
        return b.emit("arith.select", is_start, b.constant(0, type), position)

    return [
        best,
        stages.compute("position", shape, type, [(first, stages.name_loops(rank - 1))], settle),
    ]
