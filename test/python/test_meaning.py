# RUN: %pytest %s
"""Corners of TVMScript and te in which a slip would be silent."""

import numpy as np
import pytest
from samples import expect, parse, whole

import tir_mlir as tvm
from tir_mlir import te
from tir_mlir.error import CheckError, DiagnosticError
from tir_mlir.script import tir as T

PAIR = "A: T.Buffer(2, '{}'), B: T.Buffer(2, '{}')"


@pytest.mark.parametrize(
    ("dtype", "given", "value", "wanted"),
    [
        ("int8", 100, "A[i] * 100", 10000),
        ("int8", 100, "A[i] * T.int8(100)", 16),
        ("int8", -128, "-A[i]", -128),
        ("int8", -3, "A[i] >> 8", -1),
        ("float16", 60000, "A[i] * 2.0", 120000),
        ("float64", 1, "A[i] * 0.1 * 1e12", 10**11),
        ("int64", 4097, "A[i] ** 2", 4097**2),
        ("int32", 0, "T.abs(i - 2**40) + i", 2**40),
        ("int32", -7, "T.Div(A[i], 2) * 10 + T.Mod(A[i], 2)", -31),
    ],
)
def test_types_of_literals(dtype, given, value, wanted):
    program = parse(PAIR.format(dtype, "int64"), f"for i in range(2):\n    B[i] = {value}")
    expect(program, [np.full(2, given, dtype)], np.full(2, wanted, "int64"))


@pytest.mark.parametrize(
    "body",
    [
        "B[T.Cast('int32', T.float32(1e30))] = 1",
        "if (A[0] >> 40) > 0:\n    B[0] = 1",
        "X = T.alloc_buffer(2, 'int32')\nB[0] = 100 // X[0]",
        "X = T.alloc_buffer(2, 'int32')\nB[X[1]] = 1",
    ],
)
def test_an_undefined_value_harms_nothing(body):
    room = np.zeros(64, "int32")
    try:
        tvm.build(parse(PAIR.format("int32", "int32"), body))(np.ones(2, "int32"), room[30:32])
    except CheckError as error:
        assert "out of bounds" in str(error)
    assert not np.delete(room, [30, 31]).any()


def test_a_chained_assignment_computes_once():
    program = parse("A: T.Buffer(2, 'int32')", "A[0] = A[1] = A[0] + 1")
    expect(program, [], np.array([1, 1], "int32"))


def test_arithmetic_on_a_size_parameter_is_wide_in_print_too():
    n = te.var("n")
    square = te.compute((1,), lambda _: (n * n).astype("float32") + (n * n > 5).astype("float32"))
    expect(te.create_prim_func([n, square]), [60000], np.array([3.6e9], "float32"))


@T.macro
def square(A, i):
    x = A[i]
    return x * x


@T.macro
def pop(A):
    top = A[0]
    A[0] = top - 1
    return top


def test_a_macro_in_a_lazy_place():
    @T.prim_func
    def program(A: T.Buffer(2), B: T.Buffer(3)):
        for i in range(3):
            B[i] = T.if_then_else(i < 2, square(A, i), sum([square(A, k) for k in (0, 1)]))

    expect(program, [np.array([2, 3], "float32")], np.array([4, 9, 13], "float32"))


@pytest.mark.parametrize("line", ["A[1] = A[0] + pop(A)", "A[1] = pop(A) if A[0] > 0 else 0"])
def test_a_macro_that_stores_is_no_part_of_an_expression(line):
    with pytest.raises(DiagnosticError, match="pop stores or loops"):
        tvm.script.from_source(f"@T.prim_func\ndef f(A: T.Buffer(2)):\n    {line}", {"pop": pop})


def test_sizes_are_told_apart_by_identity():
    text = """
@T.prim_func
def f(A: T.Buffer(("m",)), b: T.handle, c: T.handle):
    n = T.int32()
    B = T.match_buffer(b, (n,), strides=[1], elem_offset=0)
    n = T.int32()
    C = T.match_buffer(c, (n,), strides=[T.int32()])
    x: T.let[T.float32] = A[0] + B[0]
    C[n - 1] = x
"""
    expect(tvm.script.from_source(text, {"m": 4}), [whole(1) * 0 + 1] * 2, np.array([0, 2], "f4"))


def test_a_function_keeps_its_name():
    program = parse("A: T.Buffer(1)", "A[0] = 1")
    assert list(tvm.IRModule.from_expr(program)) == ["f"]
    built = tvm.build(program, name="other")
    assert built["f"] is built["other"] is built["main"]


def test_a_reduce_extent_may_use_a_spatial_index():
    x = te.placeholder((2, 4), "int32")

    def prefix(i, j):
        k = te.reduce_axis((0, j + 1))
        return tvm.tir.sum(x[i][k], axis=k)

    data = whole(2, 4, dtype="int32")
    expect(te.create_prim_func([x, te.compute((2, 4), prefix)]), [data], data.cumsum(1, "int32"))
