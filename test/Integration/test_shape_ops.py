# RUN: %pytest %s
"""Runs each op of the shape dialect."""

import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from harness import Failed, integers, run, tool
from shape_model import FORMS, SHAPE, SIZE, TENSOR, Program

BIG = 2**63 - 1
# Operands, and the answer. A tuple is a shape, an int a size, and None an error value.
TABLE = {
    "add": [((2, 3), 5), ((BIG, 0), BIG), ((None, 1), None)],
    "mul": [((2, 3), 6), ((BIG, 0), 0), ((BIG, None), None)],
    "div": [((7, 2), 3), ((0, 5), 0), ((None, 0), None)],
    "any": [(((2, 3), (2, 3)), (2, 3)), (((),), ())],
    "broadcast": [
        (((2, 1), (3,)), (2, 3)),
        (((0, 1), (1, 1, 4), ()), (1, 0, 4)),
        (((2,), (0,)), None),
    ],
    "concat": [(((2, 3), (4, 5)), (2, 3, 4, 5)), (((), ()), ())],
    "from_extents": [((4, 0, 1), (4, 0, 1)), ((), ()), ((2, None), None)],
    "get_extent": [(((4, 9), 1), 9), (((4, 9), 2), None), (((), 0), None)],
    "is_broadcastable": [(((2, 2), (3, 1, 2)), True), (((2, 2), (3, 2)), False)],
    "max": [(((1, 5), (3, 2)), (3, 5)), ((4, 7), 7), (((1,), (1, 1)), None)],
    "min": [(((1, 5), (3, 2)), (1, 2)), ((4, 7), 4), ((4, None), None)],
    "meet": [(((1, 2), (1, 2)), (1, 2)), ((3, 3), 3), (((), (1,)), None), ((3, 4), None)],
    "num_elements": [(((2, 3, 4),), 24), (((),), 1), (((3, 0),), 0)],
    "rank": [(((5, 0, 1),), 3), (((),), 0)],
    "shape_eq": [(((1, 2), (1, 2), (1, 2)), True), (((1, 2), (1, 2, 1)), False), ((), True)],
    "head": [(((4, 5, 6), 1), (4,)), (((4, 5, 6), 0), ()), (((4, 5, 6), 4), None)],
    "tail": [(((4, 5, 6), 1), (5, 6)), (((4, 5, 6), 3), ())],
}
GIVES_SIZE = {"add", "mul", "div", "get_extent", "num_elements", "rank"}


def table_program(form):
    program = Program()
    scalars = "constant" if form == "constant" else "argument"

    def make(operand):
        if operand is None:
            return program.op("rank", [program.error()], SIZE)
        if isinstance(operand, int):
            return program.size(operand, scalars)
        return program.shape(operand, form)

    for op, rows in TABLE.items():
        for given, answer in rows:
            operands = [make(operand) for operand in given]
            is_size = op in GIVES_SIZE or (op[0] == "m" and operands[0].type == SIZE)
            type_ = "i1" if isinstance(answer, bool) else SIZE if is_size else SHAPE
            value = program.op(op, operands, type_)
            assert value.expected == answer
            program.give(value)
    return program


@pytest.mark.parametrize("form", FORMS)
def test_table(form):
    program = table_program(form)
    actual = run(str(program), program.inputs, flags=["--sanitize"], outputs=len(program.results))
    assert [a.tolist() for a in actual] == [np.array(e).tolist() for e in program.expected]


def main(signature, body, others=""):
    """`S`, `Z`, `T` and `V` stand for the types of shapes, sizes, extents and values."""
    text = f"func.func @main{signature} {{\n{body}\n}}\n{others}"
    spellings = {"S": SHAPE, "Z": SIZE, "T": TENSOR, "V": "!shape.value_shape"}
    return re.sub(r"(?<![%@\w])[SZTV]\b", lambda match: spellings[match[0]], text)


def binary(op, type_="index", result=None):
    result = result or type_
    body = f'%r = "shape.{op}"(%a, %b) : ({type_}, {type_}) -> {result}\nreturn %r : {result}'
    return main(f"(%a: {type_}, %b: {type_}) -> {result}", body)


def constraint(op, type_="T"):
    body = f"""%w = shape.{op} %a, %b : {type_}, {type_}
      %yes = shape.const_witness true
      %all = shape.assuming_all %w, %yes
      %r = shape.assuming %all -> {type_} {{ shape.assuming_yield %a : {type_} }}
      return %r : {type_}"""
    return main(f"(%a: {type_}, %b: {type_}) -> {type_}", body)


REQUIRE = main(
    "(%ok: i1) -> !shape.witness",
    '%w = shape.cstr_require %ok, "100% {} wrong"\nreturn %w : !shape.witness',
)
DIM = main(
    "(%x: tensor<*xi32>, %i: index) -> index",
    "%r = shape.dim %x, %i : tensor<*xi32>, index -> index\nreturn %r : index",
)
SPLIT = main(
    "(%s: T, %i: index) -> (T, T)",
    '%a, %b = "shape.split_at"(%s, %i) : (T, index) -> (T, T)\nreturn %a, %b : T, T',
)
TO_PAIR = main(
    "(%s: S) -> tensor<2xindex>",
    "%r = shape.to_extent_tensor %s : S -> tensor<2xindex>\nreturn %r : tensor<2xindex>",
)
COUNT = main("(%s: T) -> index", "%r = shape.num_elements %s : T -> index\nreturn %r : index")
WEIGHTED_SUM = main(
    "(%s: T) -> index",
    """%zero = arith.constant 0 : index
    %r = shape.reduce(%s, %zero) : T -> index {
    ^bb0(%i: index, %e: index, %sum: index):
      %term = arith.muli %i, %e : index
      %next = arith.addi %sum, %term : index
      shape.yield %next : index
    }
    return %r : index""",
)
WITH_SHAPE = main(
    "(%x: tensor<?x?xi32>, %s: S) -> tensor<?x?xi32>",
    """%v = shape.with_shape %x, %s : tensor<?x?xi32>, S
    %w = func.call @same(%v) : (V) -> V
    %r = shape.value_of %w : tensor<?x?xi32>
    return %r : tensor<?x?xi32>""",
    "func.func private @same(%v: V) -> V { return %v : V }",
)
SHAPE_FUNCTION = main(
    "(%x: tensor<?xi32>, %y: memref<*xf32>) -> S",
    """%xs = shape.shape_of %x : tensor<?xi32> -> S
    %ys = shape.shape_of %y : memref<*xf32> -> S
    %xv = shape.with_shape %x, %xs : tensor<?xi32>, S
    %yv = shape.with_shape %y, %ys : memref<*xf32>, S
    %a = func.call @of(%xv) : (V) -> S
    %b = func.call @of(%yv) : (V) -> S
    %r = func.call @same(%a, %b) : (S, S) -> S
    return %r : S""",
    """func.func @of(%v: V) -> S { %s = shape.shape_of %v : V -> S
      return %s : S }
    func.func @same(%a: S, %b: S) -> S {
      %r = shape.meet %a, %b, error="operands differ" : S, S -> S
      return %r : S }""",
)
LIBRARY = """module attributes {shape.lib = [@library]} {
  shape.function_library @library {
    func @same(%v: !shape.value_shape) -> !shape.shape {
      %s = shape_of %v : !shape.value_shape -> !shape.shape
      return %s : !shape.shape
    }
  } mapping { math.atan = @same }
  shape.func @main(%n: index) -> index {
    %s = shape.index_to_size %n
    %r = shape.size_to_index %s : !shape.size
    shape.return %r : index
  }
}"""
RECURSIVE = main(
    "(%n: index) -> S",
    """%none = shape.const_shape [] : S
    %r = func.call @count(%none, %n) : (S, index) -> S
    return %r : S""",
    """func.func private @count(%s: S, %n: index) -> S {
      %zero = arith.constant 0 : index
      %done = arith.cmpi eq, %n, %zero : index
      cf.cond_br %done, ^end(%s : S), ^more
    ^more:
      %last = shape.from_extents %n : index
      %longer = shape.concat %s, %last : S, S -> S
      %m = tir.index %n - 1
      %t = func.call @count(%longer, %m) : (S, index) -> S
      cf.br ^end(%t : S)
    ^end(%r: S):
      return %r : S }""",
)
INDIRECT = main(
    "(%n: Z) -> Z",
    """%f = func.constant @square : (Z) -> Z
    %r = func.call_indirect %f(%n) : (Z) -> Z
    return %r : Z""",
    "func.func private @square(%n: Z) -> Z { %r = shape.mul %n, %n : Z, Z -> Z\nreturn %r : Z }",
)


def value_as_shape(type_, through_value=False):
    body = f"%r = shape.value_as_shape %x : {type_} -> S"
    if through_value:
        body = f"""%s = shape.shape_of %x : {type_} -> S
          %v = shape.with_shape %x, %s : {type_}, S
          %r = shape.value_as_shape %v : V -> S"""
    return main(f"(%x: {type_}) -> S", body + "\nreturn %r : S")


X = integers(2, 3)
RUNS = [
    (binary("div"), [-1, 2], [-1]),
    (binary("div"), [-7, 2], [-4]),
    (binary("div"), [7, -2], [-4]),
    (binary("add"), [-BIG, -1], [-BIG - 1]),
    (binary("mul"), [-3, 4], [-12]),
    (binary("meet"), [-3, -3], [-3]),
    (binary("meet", "T"), [[1, 2], [1, 2]], [[1, 2]]),
    (binary("concat", "tensor<1xindex>", "T"), [[2], [3]], [[2, 3]]),
    (binary("broadcast", "tensor<70xindex>", "T"), [[1] * 70, range(70)], [range(70)]),
    (constraint("cstr_eq"), [[1, 2], [1, 2]], [[1, 2]]),
    (constraint("cstr_eq", "S"), [[], []], [[]]),
    (constraint("cstr_broadcastable"), [[2, 2], [3, 1, 2]], [[2, 2]]),
    (REQUIRE, [np.True_], [True]),
    (DIM, [X, 1], [3]),
    (SPLIT, [[4, 5, 6], -1], [[4, 5], [6]]),
    (SPLIT, [[4, 5, 6], -3], [[], [4, 5, 6]]),
    (TO_PAIR, [[4, 5]], [[4, 5]]),
    (COUNT, [[2**32, 2**32, 0]], [0]),
    (WEIGHTED_SUM, [[7, 3, 5]], [13]),
    (WEIGHTED_SUM.replace(TENSOR, "tensor<3xindex>"), [[7, 3, 5]], [13]),
    (WEIGHTED_SUM, [[]], [0]),
    (WITH_SHAPE, [X, [2, 3]], [X]),
    (SHAPE_FUNCTION, [X[0], np.zeros(3, np.float32)], [[3]]),
    (LIBRARY, [5], [5]),
    (INDIRECT, [3], [9]),
    (RECURSIVE, [3], [[3, 2, 1]]),
    (value_as_shape("tensor<?xi32>"), [np.int32([1, 2])], [[1, 2]]),
    (value_as_shape("tensor<2xi8>"), [np.int8([0, 9])], [[0, 9]]),
    (value_as_shape("tensor<*xi32>", True), [np.int32([1, 2])], [[1, 2]]),
]
FAILURES = [
    (binary("div"), [1, 0], "a size is divided by zero: 1 / 0"),
    (binary("div"), [-BIG - 1, -1], "a size overflows"),
    (binary("div", "index", "Z"), [-4, 2], "a size is negative: -4 / 2"),
    (binary("add"), [BIG, 1], f"a size overflows: {BIG} + 1"),
    (binary("add"), [-BIG, -2], "a size overflows"),
    (binary("add", "index", "Z"), [1, -2], "a size is negative: -1"),
    (binary("mul", "Z"), [2**32, 2**31], "a size overflows: 4294967296 * 2147483648"),
    (binary("meet"), [3, 4], "sizes are not equal: 3 and 4"),
    (binary("broadcast", "T"), [[2, 0], [3]], "shapes cannot be broadcast: [2, 0] and [3]"),
    (binary("max", "S"), [[1], [1, 2]], "shapes differ in rank"),
    (binary("from_extents", "index", "S"), [2, -1], "a shape has a negative extent: [2, -1]"),
    (constraint("cstr_eq"), [[], [1, 0]], "shapes are not equal: [] and [1, 0]"),
    (constraint("cstr_eq"), [range(20), [1]], f"{str([*range(15)])[:-1]}, ...] and [1]"),
    (constraint("cstr_broadcastable", "S"), [[2, 2], [3, 2]], "broadcast: [2, 2] and [3, 2]"),
    (REQUIRE, [np.False_], "program.mlir:2:6: error: 100% {} wrong"),
    (DIM, [X, 2], "there is no such extent: number 2 of [2, 3]"),
    (DIM, [X, -1], "there is no such extent: number -1 of [2, 3]"),
    (SPLIT, [[4, 5, 6], -4], "a shape cannot be split there: [4, 5, 6] at -4"),
    (TO_PAIR, [[4]], "the rank of [4] is not 2"),
    (TO_PAIR, [[4, -1]], "a shape has a negative extent: [4, -1]"),
    (COUNT, [[2**32, 2**32]], "the number of elements overflows: [4294967296, 4294967296]"),
    (WITH_SHAPE, [X, [3, 2]], "program.mlir:2:6: error: a value does not have the shape given"),
    (SHAPE_FUNCTION, [X[0], np.zeros(4, np.float32)], "14:12: error: operands differ"),
    (LIBRARY, [-5], "a size is negative: -5"),
    (value_as_shape("tensor<?xi32>"), [np.int32([1, -2])], "a value is not a shape"),
    (value_as_shape("tensor<*xi32>", True), [X], "a value is not a 1-D tensor of integers"),
    (value_as_shape("tensor<1xf32>", True), [np.float32([1])], "not a 1-D tensor of integers"),
]


def arrays(inputs):
    return [x if hasattr(x, "dtype") else np.array(x, np.int64) for x in inputs]


@pytest.mark.parametrize(("program", "inputs", "outputs"), RUNS, ids=range(len(RUNS)))
def test_result(program, inputs, outputs):
    actual = run(program, arrays(inputs), flags=["--entry=main", "--check"], outputs=len(outputs))
    assert [a.tolist() for a in actual] == [np.array(o).tolist() for o in outputs]


@pytest.mark.parametrize(("program", "inputs", "message"), FAILURES, ids=[f[2] for f in FAILURES])
def test_failed_check(program, inputs, message):
    with pytest.raises(Failed, match=r"^program.mlir:\d+:\d+: error: ") as failure:
        run(program, arrays(inputs), flags=["--entry=main"])
    assert message in str(failure.value)


PRINTS = main(
    "(%n: index)",
    """%s = shape.from_extents %n, %n : index, index
    %same = "shape.debug_print"(%s) : (S) -> S
    %count = shape.num_elements %same : S -> Z
    %0 = "shape.debug_print"(%count) : (Z) -> Z
    %none = shape.const_shape [] : S
    %error = shape.meet %s, %none : S, S -> S
    %1 = "shape.debug_print"(%error) : (S) -> S
    return""",
)


def test_debug_print():
    with tempfile.NamedTemporaryFile(suffix=".npy") as file:
        np.save(file.name, np.int64(3))
        done = tool("tir-run", "-", "--input", file.name, stdin=PRINTS)
    assert done.stdout.startswith("[3, 3]\n9\n[invalid]\n")


def test_poison_gets_a_value_and_a_warning():
    program = main(
        "() -> tensor<2xindex>",
        """%k = shape.const_shape [5, 1] : tensor<2xindex>
        %p = ub.poison : tensor<2xindex>
        %r = shape.broadcast %p, %k : tensor<2xindex>, tensor<2xindex> -> tensor<2xindex>
        return %r : tensor<2xindex>""",
    )
    assert run(program)[0][0] == 5
    assert "warning: 'shape.broadcast' takes poison" in tool("tir-run", "-", stdin=program).stderr


@pytest.mark.skipif("TIR_MLIR_INCLUDE_DIR" not in os.environ, reason="lit names MLIR's headers")
def test_each_op_of_the_dialect_is_run_here():
    header = Path(os.environ["TIR_MLIR_INCLUDE_DIR"], "mlir/Dialect/Shape/IR/ShapeOps.h.inc")
    ops = set(re.findall(r'StringLiteral\("(shape\.\w+)"\)', header.read_text()))
    assert len(ops) >= 40
    programs = [PRINTS, *(case[0] for case in RUNS), *(str(table_program(f)) for f in FORMS)]
    assert ops - set(re.findall(r"shape\.\w+", "".join(programs))) == set()
    for program in programs:
        lowered = tool("tir-opt", "--tir-lower-shape", stdin=program)
        assert lowered.returncode == 0
        assert "shape." not in lowered.stdout
