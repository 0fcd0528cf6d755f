"""The regions of scans, sorts and scatters, which must be plain arithmetic on scalars.

jaxlib's pass converts the ops in them, but leaves each as a map on tensors of rank 0.
"""

from __future__ import annotations

from collections.abc import Sequence

from jaxlib.mlir import ir

from . import builder as b
from .builder import Body, Op, Value


def fill_region(region: ir.Region, types: Sequence[ir.Type], result: ir.Type, body: Body) -> None:
    """`body` gets a scope of its own, since jaxlib's pass crashes right inside an unknown op."""

    def scoped(arguments: list[Value]) -> list[Value]:
        scope = b.create("scf.execute_region", [], [result], 1)
        b.fill_region(scope.regions[0], [], "scf.yield", lambda _: body(arguments))
        return [scope.result]

    b.fill_region(region, types, "tir_graph.yield", scoped)


def _empty_out(op: Op) -> Value:
    """Moves the ops in `op` before it, and returns what they yield."""
    *ops, end = list(op.regions[0].blocks[0].operations)
    for inner in ops:
        inner.operation.move_before(op)
    result: Value = end.operands[0]
    return result


def _get_scalar(tensor: Value, composite: Op) -> Value:
    while cast := b.get_maker(tensor, "builtin.unrealized_conversion_cast"):
        tensor = cast.operands[0]
    if wrap := b.get_maker(tensor, "tensor.from_elements"):
        scalar: Value = wrap.operands[0]
        return scalar
    with ir.InsertionPoint(composite):
        constant = b.get_maker(tensor, "arith.constant")
        return b.extract(constant.clone().result if constant else tensor)


def _unwrap(op: Op, composite: Op) -> None:
    if op.name == "tensor.extract" and len(op.operands) == 1:
        op.result.replace_all_uses_with(_get_scalar(op.operands[0], composite))
    elif op.name == "linalg.generic" and op.result.type.rank == 0:
        *parameters, _ = op.regions[0].blocks[0].arguments
        for parameter, operand in zip(parameters, op.operands, strict=False):
            parameter.replace_all_uses_with(_get_scalar(operand, composite))
        op.result.replace_all_uses_with(b.wrap(_empty_out(op)))
        op.erase()


def make_regions_scalar(module: Op) -> None:
    """After jaxlib's pass."""
    scopes = [op for op in b.walk(module) if op.name == "scf.execute_region"]
    for scope in scopes:
        if scope.parent.name.startswith("tir_graph."):
            for op in [view.operation for view in scope.regions[0].blocks[0].operations]:
                with ir.InsertionPoint(op), op.location:
                    _unwrap(op, scope.parent)
            for view in reversed(list(scope.regions[0].blocks[0].operations)[:-1]):
                if not any(map(b.is_used, view.results)):
                    view.operation.erase()
            scope.result.replace_all_uses_with(_empty_out(scope))
            scope.erase()
