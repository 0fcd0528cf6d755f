"""The documented meaning of the shape ops, in Python, and a way to write programs of them.

A size is an int, a shape a tuple, and an error value `None`.
"""

import math
from dataclasses import dataclass

import numpy as np

SHAPE, SIZE, TENSOR = "!shape.shape", "!shape.size", "tensor<?xindex>"


class CheckFails(Exception):
    """The program must stop with an error."""


def fits(number):
    if not -(2**63) <= number < 2**63:
        raise CheckFails
    return number


def broadcast(*shapes):
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


def divide(a, b):
    if b == 0:
        raise CheckFails
    return fits(a // b)


def pairwise(pick):
    def apply(a, b):
        if isinstance(a, int):
            return pick(a, b)
        return tuple(map(pick, a, b)) if len(a) == len(b) else None

    return apply


# Each takes operands that are not errors.
MEANINGS = {
    "add": lambda a, b: fits(a + b),
    "mul": lambda a, b: fits(a * b),
    "div": divide,
    "any": lambda a, *_: a,
    "broadcast": broadcast,
    "concat": lambda a, b: a + b,
    "from_extents": lambda *extents: extents,
    "from_extent_tensor": lambda a: a,
    "to_extent_tensor": lambda a: a,
    "index_to_size": lambda a: a,
    "size_to_index": lambda a: a,
    "get_extent": lambda a, i: a[i] if 0 <= i < len(a) else None,
    "max": pairwise(max),
    "min": pairwise(min),
    "meet": lambda a, b: a if a == b else None,
    "num_elements": lambda a: fits(math.prod(a)),
    "rank": len,
    "head": lambda a, i: a[:i] if abs(i) <= len(a) else None,
    "tail": lambda a, i: a[i:] if abs(i) <= len(a) else None,
}


def evaluate(op, operands, result_type):
    if op == "shape_eq":
        return all(operand == operands[0] for operand in operands)
    if op == "is_broadcastable":
        return None not in operands and broadcast(*operands) is not None
    value = None if None in operands else MEANINGS[op](*operands)
    if value is None and result_type not in (SHAPE, SIZE):
        raise CheckFails
    if value is not None and result_type in (SHAPE, SIZE) and np.any(np.array(value) < 0):
        raise CheckFails
    return value


@dataclass
class Value:
    name: str
    type: str
    expected: object


class Program:
    """Builds `@main`, and works out what each of its values must be."""

    def __init__(self):
        self.parameters, self.inputs, self.lines, self.helpers = [], [], [], []
        self.results, self.expected = [], []
        self.fails = False

    def emit(self, text, type_, expected=None):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text.replace('$', name)}")
        return Value(name, type_, expected)

    def parameter(self, type_, array, expected):
        self.parameters.append(f"%p{len(self.inputs)}: {type_}")
        self.inputs.append(array)
        return Value(f"%p{len(self.inputs) - 1}", type_, expected)

    def index(self, number, form="argument"):
        if form == "constant":
            return self.emit(f"arith.constant {number} : index", "index", number)
        return self.parameter("index", np.int64(number), number)

    def size(self, number, form="argument"):
        if form == "constant":
            return self.emit(f"shape.const_size {number}", SIZE, number)
        return self.op("index_to_size", [self.index(number)], SIZE)

    def shape(self, extents, form, type_=SHAPE):
        """`extents` in one of FORMS, as a `!shape.shape` or else as an extent tensor."""
        static = f"tensor<{len(extents)}xindex>"
        if form == "constant":
            type_ = type_ if type_ == SHAPE else static
            return self.emit(f"shape.const_shape {list(extents)} : {type_}", type_, extents)
        if form.endswith("list"):
            given = static if form == "static list" else TENSOR
            value = self.parameter(given, np.array(extents, np.int64), extents)
            return self.op("from_extent_tensor", [value], SHAPE) if type_ == SHAPE else value
        sizes = "*x" if form.startswith("unranked") else "?x" * len(extents)
        shaped = self.parameter(f"{form.split()[1]}<{sizes}i8>", np.zeros(extents, np.int8), None)
        return self.emit(f"shape.shape_of {shaped.name} : {shaped.type} -> {type_}", type_, extents)

    def error(self):
        """An error shape."""
        pair = [self.shape((size,), "constant") for size in (2, 3)]
        return self.op("broadcast", pair, SHAPE)

    def op(self, op, operands, type_):
        try:
            expected = evaluate(op, [operand.expected for operand in operands], type_)
        except CheckFails:
            self.fails, expected = True, None
        signature = f"({names(operands)}) : ({types(operands)})"
        if op not in ("head", "tail"):
            return self.emit(f'"shape.{op}"{signature} -> {type_}', type_, expected)
        name = f"%v{len(self.lines)}"
        self.lines.append(f'{name}:2 = "shape.split_at"{signature} -> ({type_}, {type_})')
        return Value(f"{name}#{int(op == 'tail')}", type_, expected)

    def give(self, value):
        """Return `value`. One that may be an error is returned as whether it is one, if it is."""
        if value.type == SIZE and value.expected is None:
            value = self.op("from_extents", [value], SHAPE)
        if value.type == SHAPE and value.expected is None:
            value = self.op("shape_eq", [value, self.error()], "i1")
        self.results.append(value)
        self.expected.append(value.expected)

    def __str__(self):
        return "\n".join(
            [
                f"func.func @main({', '.join(self.parameters)}) -> ({types(self.results)}) {{",
                *self.lines,
                f"return {names(self.results)} : {types(self.results)}\n}}",
                *self.helpers,
            ]
        )


FORMS = [
    "constant",
    "static list",
    "dynamic list",
    "ranked tensor",
    "ranked memref",
    "unranked tensor",
    "unranked memref",
]


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(value.type for value in values)
