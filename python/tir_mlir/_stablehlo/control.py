"""Calls, loops and branches. They go first, so that sizes can be followed through the rest."""

from __future__ import annotations

from collections.abc import Sequence

from jaxlib.mlir import ir

from . import builder as b
from .builder import Op, Value
from .sizes import ELEMENTWISE

# A loop of maps is unrolled up to these, so that they fuse. Threefry's has 5 steps.
_MAX_UNROLLED_STEPS = 8
_MAX_UNROLLED_OPS = 1024
_MAPS = ELEMENTWISE | {
    "broadcast_in_dim",
    "concatenate",
    "constant",
    "dynamic_broadcast_in_dim",
    "reshape",
    "return",
    "slice",
}


def _unwrap(tensor: Value) -> Value:
    """A tensor of rank 0 crosses a loop or a branch as a scalar, and so needs no buffer."""
    return b.extract(tensor) if tensor.type.rank == 0 else b.signless(tensor)


def _rewrap(values: Sequence[Value]) -> list[Value]:
    return [x if isinstance(x.type, ir.RankedTensorType) else b.wrap(x) for x in values]


def _carry(values: Sequence[Value], like: Sequence[Value]) -> list[Value]:
    return [_unwrap(b.conform(x, other.type)) for x, other in zip(values, like, strict=True)]


def _get_carried_types(op: Op) -> list[ir.Type]:
    return [
        b.tensor_type(b.get_shape(x), b.get_element_type(x))
        if x.type.rank
        else b.get_element_type(x)
        for x in op.results
    ]


def convert_if(op: Op) -> list[Value]:
    def branch(region: int) -> list[Value]:
        return _carry(b.inline(op, [], region), op.results)

    flag, types = b.extract(op.operands[0]), _get_carried_types(op)
    return _rewrap(b.choose(flag, types, lambda: branch(0), lambda: branch(1)))


def convert_case(op: Op) -> list[Value]:
    """An index out of range takes the last branch."""
    last = len(op.regions) - 1
    index = b.to_index(b.extract(op.operands[0]))
    switch = b.create(
        "scf.index_switch", [index], _get_carried_types(op), last + 1, cases=[*range(last)]
    )
    for region, number in zip(switch.regions, [last, *range(last)], strict=True):
        with ir.InsertionPoint(region.blocks.append()):
            b.create("scf.yield", [_carry(b.inline(op, [], number), op.results)])
    return _rewrap(switch.results)


class _Loop:
    """A `stablehlo.while`, without the values that it only hands on."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.test, self.body = (region.blocks[0] for region in op.regions)
        self.next = list(b.get_terminator(self.body).operands)
        self.changing = [n for n, x in enumerate(self.body.arguments) if x != self.next[n]]
        self.starts = [op.operands[n] for n in self.changing]

    def complete(self, carried: Sequence[Value]) -> list[Value]:
        changed = dict(zip(self.changing, _rewrap(carried), strict=True))
        return [changed.get(n, start) for n, start in enumerate(self.op.operands)]

    def step(self, values: Sequence[Value]) -> list[Value]:
        values = b.inline(self.op, values, 1)
        return _carry([values[n] for n in self.changing], self.starts)

    def find_counter(self) -> tuple[int, Value] | None:
        """Which value counts up by 1, and the limit that it stays below."""
        test = b.get_maker(b.get_terminator(self.test).operands[0], "stablehlo.compare")
        arguments = list(self.test.arguments)
        if not test or b.get_direction(test) != "LT" or test.operands[0] not in arguments:
            return None
        counter, limit = arguments.index(test.operands[0]), test.operands[1]
        add = b.get_maker(self.next[counter], "stablehlo.add")
        if (
            not add
            or add.operands[0] != self.body.arguments[counter]
            or b.get_number(add.operands[1]) != 1
        ):
            return None
        inside = [op.operation for op in self.test.operations][:-2]
        if b.is_unsigned(limit) or any(op.name != "stablehlo.constant" for op in inside):
            return None
        if limit in arguments:
            position = arguments.index(limit)
            return None if position in self.changing else (counter, self.op.operands[position])
        made_inside = [op for op in inside if op.result == limit]
        return counter, made_inside[0].clone().result if made_inside else limit

    def is_worth_unrolling(self, steps: int) -> bool:
        names = [op.operation.name.partition(".")[2] for op in self.body.operations]
        return (
            steps <= _MAX_UNROLLED_STEPS
            and steps * len(names) <= _MAX_UNROLLED_OPS
            and _MAPS.issuperset(names)
        )


def convert_while(op: Op) -> list[Value]:
    loop = _Loop(op)
    counted = loop.find_counter()
    if counted:
        return _convert_counted(loop, *counted)
    starts = [*map(_unwrap, loop.starts)]
    types = [start.type for start in starts]
    made = b.create("scf.while", [starts], types, 2)

    def test(carried: list[Value]) -> list[Value]:
        return [b.extract(b.inline(op, loop.complete(carried))[0]), *carried]

    b.fill_region(made.regions[0], types, "scf.condition", test)
    b.fill_region(made.regions[1], types, "scf.yield", lambda x: loop.step(loop.complete(x)))
    return loop.complete(made.results)


def _convert_counted(loop: _Loop, counter: int, limit: Value) -> list[Value]:
    values = list(loop.op.operands)
    first, end = b.get_number(values[counter]), b.get_number(limit)
    if first is not None and end is not None and loop.is_worth_unrolling(end - first):
        for _ in range(first, end):
            values = b.inline(loop.op, values, 1)
        return values

    bounds = [b.to_index(b.extract(bound)) for bound in (values[counter], limit)]
    loop.starts.pop(loop.changing.index(counter))
    loop.changing.remove(counter)
    starts = [*map(_unwrap, loop.starts)]
    types = [start.type for start in starts]

    def complete(count: Value, carried: Sequence[Value]) -> list[Value]:
        values = loop.complete(carried)
        values[counter] = b.wrap(b.emit("arith.index_cast", count, type=b.get_element_type(limit)))
        return values

    made = b.create("scf.for", [*bounds, b.constant(1), starts], types, 1)
    b.fill_region(
        made.regions[0],
        [bounds[0].type, *types],
        "scf.yield",
        lambda x: loop.step(complete(x[0], x[1:])),
    )
    return complete(b.emit("arith.maxsi", *bounds), made.results)
