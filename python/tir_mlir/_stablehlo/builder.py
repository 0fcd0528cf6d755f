"""Writes ops at the current insertion point and location.

jaxlib has no classes for linalg's ops or for ours, so all are made by name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

Value: TypeAlias = ir.Value[Any]
# The bindings' stubs do not say which attribute or type an op holds.
Op: TypeAlias = Any
# Makes what a block yields from its arguments.
Body: TypeAlias = Callable[[list[Value]], Sequence[Value]]

DYNAMIC = ir.ShapedType.get_dynamic_size()
_INTEGER_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_FLOAT_PREDICATES = {"oeq": 1, "uno": 14}


class Unsupported(Exception):
    """The op at hand cannot be converted. The text says why, and what to do."""


def walk(op: Op, inner_first: bool = False) -> Iterator[Op]:
    """All ops in `op`, in the order of the text."""
    for region in op.regions:
        for block in region.blocks:
            for inner in [view.operation for view in block.operations]:
                yield from [] if inner_first else [inner]
                yield from walk(inner, inner_first)
                yield from [inner] if inner_first else []


def get_maker(value: Value, *names: str) -> Op | None:
    """The op that makes `value`, if it has one of the `names`."""
    owner = value.owner
    return (
        None
        if isinstance(owner, ir.Block) or owner.operation.name not in names
        else owner.operation
    )


def is_used(value: Value) -> bool:
    return any(True for _ in value.uses)


def get_terminator(block: ir.Block) -> Op:
    return block.operations[len(block.operations) - 1].operation


def get_integer(op: Op, name: str) -> int:
    return int(op.attributes[name].value)


def get_integers(op: Op, name: str, default: Sequence[int] = ()) -> list[int]:
    """An array or a tensor of integers, as a flat list."""
    return [*map(int, op.attributes[name])] if name in op.attributes else list(default)


def get_number(value: Value) -> int | None:
    """What `value` is, if that is a constant integer."""
    is_integer = isinstance(value.type.element_type, ir.IntegerType)
    constant = get_maker(value, "stablehlo.constant") if is_integer else None
    elements = constant.attributes["value"] if constant else None
    if isinstance(elements, ir.DenseIntElementsAttr) and len(elements) == 1:
        return int(elements[0])
    return None


def is_iota(tensor: Value, dim: int) -> bool:
    iota = get_maker(tensor, "stablehlo.iota", "stablehlo.dynamic_iota")
    return iota is not None and get_integer(iota, "iota_dimension") == dim


def get_direction(comparison: Op) -> str:
    """Such as `LT`, or `LT_TOTAL` in the total order of floats."""
    attributes = comparison.attributes
    direction: str = stablehlo.ComparisonDirectionAttr(attributes["comparison_direction"]).value
    kind = attributes["compare_type"] if "compare_type" in attributes else None  # noqa: SIM401
    is_total = kind is not None and stablehlo.ComparisonTypeAttr(kind).value == "TOTALORDER"
    return f"{direction}_TOTAL" if is_total else direction


def get_shape(value: Value) -> list[int]:
    return list(value.type.shape)


def is_unsigned(value: Value) -> bool:
    """Booleans count as unsigned."""
    element = value.type.element_type
    return isinstance(element, ir.IntegerType) and (element.is_unsigned or element.width == 1)


def integer_type(width: int) -> ir.Type:
    return ir.IntegerType.get_signless(width)


def get_element_type(value: Value) -> Any:
    """Signless, as `arith` needs."""
    element = value.type.element_type
    return integer_type(element.width) if isinstance(element, ir.IntegerType) else element


def tensor_type(shape: Sequence[object], element: ir.Type) -> ir.Type:
    """Whatever is no `int` is a dynamic size."""
    return ir.RankedTensorType.get([n if isinstance(n, int) else DYNAMIC for n in shape], element)


def _to_attribute(value: object) -> Any:
    if isinstance(value, bool):
        return ir.UnitAttr.get()
    if isinstance(value, int):
        return ir.IntegerAttr.get(integer_type(64), value)
    if isinstance(value, list):
        return ir.DenseI64ArrayAttr.get(value)
    return ir.StringAttr.get(value) if isinstance(value, str) else value


def create(
    name: str,
    operands: Sequence[Value | list[Value]] = (),
    types: Sequence[ir.Type] = (),
    regions: int = 0,
    *,
    segmented: bool = False,
    **attributes: object,
) -> Op:
    """An attribute that is `False` is left out. A list among the operands is variadic."""
    groups = [each if isinstance(each, list) else [each] for each in operands]
    if segmented:
        attributes["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get([*map(len, groups)])
    return ir.Operation.create(
        name,
        list(types),
        [value for group in groups for value in group],
        {key: _to_attribute(value) for key, value in attributes.items() if value is not False},
        regions=regions,
    ).operation


def emit(name: str, *operands: Value, type: ir.Type | None = None, **attributes: Any) -> Value:
    """The one result of an op, which by default has the type of the last operand."""
    result: Value = create(name, operands, [type or operands[-1].type], **attributes).result
    return result


def constant(number: int, type: ir.Type | None = None) -> Value:
    """By default, an index."""
    type = type or ir.IndexType.get()
    return emit("arith.constant", type=type, value=ir.IntegerAttr.get(type, number))


def compare(predicate: str, left: Value, right: Value) -> Value:
    if predicate in _FLOAT_PREDICATES:
        name, code = "arith.cmpf", _FLOAT_PREDICATES[predicate]
    else:
        name, code = "arith.cmpi", _INTEGER_PREDICATES.index(predicate)
    return emit(name, left, right, type=integer_type(1), predicate=code)


def conjoin(flags: Sequence[Value]) -> Value:
    result = flags[0] if flags else constant(1, integer_type(1))
    for flag in flags[1:]:
        result = emit("arith.andi", result, flag)
    return result


def conform(tensor: Value, type: Any) -> Value:
    """`tensor` as a `type` that differs only in its sign, and in which sizes are static."""
    if get_shape(tensor) != list(type.shape):
        tensor = emit("tensor.cast", tensor, type=tensor_type(type.shape, tensor.type.element_type))
    if tensor.type != type:
        tensor = emit("builtin.unrealized_conversion_cast", tensor, type=type)
    return tensor


def signless(tensor: Value) -> Value:
    return conform(tensor, tensor_type(get_shape(tensor), get_element_type(tensor)))


def extract(tensor: Value, indices: Sequence[Value] = ()) -> Value:
    return emit("tensor.extract", signless(tensor), *indices, type=get_element_type(tensor))


def wrap(scalar: Value) -> Value:
    """A tensor of rank 0."""
    return emit("tensor.from_elements", scalar, type=tensor_type([], scalar.type))


def to_index(scalar: Value, unsigned: bool = False) -> Value:
    if isinstance(scalar.type, ir.IndexType):
        return scalar
    name = "arith.index_castui" if unsigned else "arith.index_cast"
    return emit(name, scalar, type=ir.IndexType.get())


def fill_region(region: ir.Region, types: Sequence[ir.Type], terminator: str, body: Body) -> None:
    block = region.blocks.append(*types)
    with ir.InsertionPoint(block):
        create(terminator, [list(body(list(block.arguments)))])


def choose(
    flag: Value,
    types: Sequence[ir.Type],
    first: Callable[[], Sequence[Value]],
    second: Callable[[], Sequence[Value]],
) -> list[Value]:
    branch = create("scf.if", [flag], types, 2)
    fill_region(branch.regions[0], [], "scf.yield", lambda _: first())
    fill_region(branch.regions[1], [], "scf.yield", lambda _: second())
    return list(branch.results)


def inline(
    owner: Op, arguments: Sequence[Value], region: int = 0, caller: ir.Location | None = None
) -> list[Value]:
    """Writes a copy of a region of `owner`, and returns what that would yield."""
    copy = owner.clone().operation
    # JAX gives the ops of its own functions no line.
    if caller is not None:
        for inner in walk(copy):
            inner.location = ir.Location.callsite(inner.location, [caller])
    block = copy.regions[region].blocks[0]
    for parameter, argument in zip(block.arguments, arguments, strict=True):
        parameter.replace_all_uses_with(conform(argument, parameter.type))
    # The casts have come after the copy, and its ops must come after those.
    mark = create("builtin.unrealized_conversion_cast", types=[ir.NoneType.get()])
    *ops, end = list(block.operations)
    for op in ops:
        op.operation.move_before(mark)
    results = list(end.operands)
    copy.erase()
    mark.erase()
    return results


def on_scalars(owner: Op, region: int = 0) -> Body:
    """A region that takes and gives tensors of rank 0, as one on scalars."""
    return lambda scalars: [*map(extract, inline(owner, [*map(wrap, scalars)], region))]


def spell(block: ir.Block) -> list[str]:
    """What a short block returns, as in `select(GT(x0, x1), x0, x1)`. Nothing, if it is long."""
    names: dict[Value, str] = {argument: f"x{argument.arg_number}" for argument in block.arguments}
    *ops, end = list(block.operations)
    if len(ops) > 12:
        return []
    for op in ops:
        name = op.operation.name.removeprefix("stablehlo.")
        name = get_direction(op) if name == "compare" else name
        operands = ", ".join(names.get(operand, "?") for operand in op.operands)
        names.update(dict.fromkeys(op.results, f"{name}({operands})"))
    return [names.get(operand, "?") for operand in end.operands]


def get_called_computation(call: Op) -> Op:
    """The function that a custom call names."""
    module = call
    while module.parent is not None:
        module = module.parent.operation
    return ir.SymbolTable(module)[call.attributes["called_computations"][0].value].operation
