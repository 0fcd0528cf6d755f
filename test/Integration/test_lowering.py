# RUN: %pytest %s
"""Element types, vector forms and run-time errors."""

import ml_dtypes
import numpy as np
import pytest
from harness import Failed, expect, integers, run
from programs import combine, copy, function, nest, steps

VECTORIZE = [None, steps("split $i by [?, 8]; vectorize $i_1")]
TYPES = {
    "f16": (np.float16, "mulf"),
    "bf16": (ml_dtypes.bfloat16, "mulf"),
    "f32": (np.float32, "mulf"),
    "f64": (np.float64, "mulf"),
    "i1": (np.bool_, "andi"),
    "i8": (np.int8, "muli"),
    "i16": (np.int16, "muli"),
    "i32": (np.int32, "muli"),
    "i64": (np.int64, "muli"),
    "index": (np.int64, "muli"),
}


def elementwise(body, element="i32", **buffers):
    """`body` for each `%vi` below the dynamic size of X."""
    buffers = {"X": "?", "Y": "?"} | buffers
    return function(buffers, nest("B", {"i": "%X_0"}, body), element=element)


@pytest.mark.parametrize("schedule", VECTORIZE)
@pytest.mark.parametrize("element", TYPES)
def test_element_types(element, schedule):
    dtype, operator = TYPES[element]
    x = (np.random.default_rng(0).standard_normal(21) * 20).round(3)
    x = (x > 0 if element == "i1" else x).astype(dtype)
    program = elementwise(combine(operator, "%X[%vi]", "%X[20 - %vi]", "%Y[%vi]", element), element)
    (y,) = run(program, [x], schedule)
    assert y.tobytes() == (x * x[::-1]).tobytes()


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_narrow_floats_round_after_each_op(element):
    body = f"""%x = tir.load %X[%vi]
      %narrow = arith.truncf %x : f64 to {element}
      %root = math.sqrt %narrow : {element}
      %square = arith.mulf %root, %root : {element}
      %y = arith.extf %square : {element} to f64
      tir.store %y, %Y[%vi]"""
    x = np.arange(1, 22) / 7
    root = np.sqrt(x.astype(TYPES[element][0]))
    for schedule in VECTORIZE:
        expect(elementwise(body, "f64"), [x], schedule, (root * root).astype(np.float64))


@pytest.mark.parametrize("name", ["exp", "expm1", "log1p", "tanh", "sqrt"])
def test_math_is_accurate_near_zero(name):
    body = f"%x = tir.load %X[%vi]\n%y = math.{name} %x : f32\ntir.store %y, %Y[%vi]"
    x = np.geomspace(1e-10, 10, 21, dtype=np.float32)
    (y,) = run(elementwise(body, "f32"), [x], VECTORIZE[1])
    np.testing.assert_allclose(y, getattr(np, name)(x), rtol=1e-6)


@pytest.mark.parametrize("schedule", VECTORIZE)
def test_division_rounds_down(schedule):
    body = """%y = tir.index ((%vi - 10) floordiv 3) * 100 + ((%vi - 10) mod 3) * 10
                       + %vi ceildiv %X_0
      tir.store %y, %Y[%vi]"""
    i = np.arange(21)
    expect(
        elementwise(body, "index"), [i], schedule, (i - 10) // 3 * 100 + (i - 10) % 3 * 10 + (i > 0)
    )


@pytest.mark.parametrize("schedule", VECTORIZE)
def test_a_branch_is_lazy_in_every_lane(schedule):
    body = """%x = tir.load %X[%vi]
      %isSet = arith.cmpi sgt, %x, %zero : i64
      %y = scf.if %isSet -> i64 {
        %at = arith.index_cast %x : i64 to index
        %g = tir.load %G[%at]
        %q = arith.divsi %g, %x : i64
        scf.yield %q : i64
      } else {
        scf.yield %x : i64
      }
      tir.store %y, %Y[%vi]"""
    x, g = integers(21, dtype=np.int64), np.arange(10) * 100 + 7
    x[:3] = 0, -(2**40), 0
    wanted = np.where(x > 0, g[x.clip(0)] // x.clip(1), x)
    expect(elementwise(body, "i64", G="10"), [x, x * 0, g], schedule, wanted)


@pytest.mark.parametrize("schedule", [*VECTORIZE, steps("vectorize $i")])
def test_padding(schedule):
    inside = combine("subi", "%X[%vi + 1]", "%X[%vi - 1]", "%Y[%vi]")
    body = f"tir.if (%vi >= 1, %vi < %X_0 - 1) {{ {inside} }} else {{ tir.store %zero, %Y[%vi] }}"
    for size in (1, 2, 37):
        x = integers(size)
        wanted = np.zeros_like(x)
        wanted[1:-1] = x[2:] - x[:-2]
        expect(elementwise(body), [x, x + 1], schedule, wanted)


@pytest.mark.parametrize("shape", [(5, 7), (7, 5)])
def test_fused_lanes_are_consecutive_or_scattered(shape):
    target = "%Y[%vi, %vj]" if shape == (5, 7) else "%Y[%vj, %vi]"
    buffers = {"X": "5x7", "Y": f"{shape[0]}x{shape[1]}"}
    program = function(buffers, nest("B", {"i": 5, "j": 7}, copy("%X[%vi, %vj]", target)))
    x = integers(5, 7)
    schedule = steps("fuse $i, $j; split $i_j_fused by [?, 8]; vectorize $i_j_fused_1")
    expect(program, [x], schedule, x if shape == (5, 7) else x.T)


def test_a_temporary_keeps_its_logical_size():
    body = """tir.store %vi, %T[%vi]
      %t = tir.load %T[%vi]
      %size = memref.dim %T, %c0 : memref<9xindex>
      %y = arith.addi %t, %size : index
      tir.store %y, %Y[%vi]"""
    program = function(
        {"Y": "9"}, nest("B", {"i": 9}, body), temporaries={"T": "9"}, element="index"
    )
    expect(program, [np.zeros(9, np.int64)], None, np.arange(9) + 9)


def test_upstream_ops_take_upstream_s_lowering():
    program = """func.func @f(%A: memref<3x5xf32>, %B: memref<5x2xf32>) -> memref<3x2xf32> {
      %zero = arith.constant 0.0 : f32
      %C = memref.alloc() : memref<3x2xf32>
      linalg.fill ins(%zero : f32) outs(%C : memref<3x2xf32>)
      linalg.matmul ins(%A, %B : memref<3x5xf32>, memref<5x2xf32>) outs(%C : memref<3x2xf32>)
      return %C : memref<3x2xf32>
    }"""
    a, b = integers(3, 5, dtype=np.float32), integers(5, 2, dtype=np.float32)
    expect(program, [a, b], None, a @ b)


def test_a_callee_with_aliased_arguments_runs_in_order():
    callee = function({"A": "64", "B": "64"}, nest("B", {"i": 63}, copy("%A[%vi]", "%B[%vi + 1]")))
    program = callee.replace("@f", "private @shift") + function(
        {"X": "64"}, "call @shift(%X, %X) : (memref<64xi32>, memref<64xi32>) -> ()"
    )
    x = np.arange(5, 69, dtype=np.int32)
    expect(program, [x], None, np.full(64, 5))


@pytest.mark.parametrize("schedule", [*VECTORIZE, steps("parallel $i")])
def test_sanitize_names_the_element(schedule):
    body = "%at = tir.load %X[%vi]\n%g = tir.load %G[%at]\ntir.store %g, %Y[%vi]"
    x = np.array([0, 1, 2, 3, -1, 0, 0, 0, 0])
    message = r"program.mlir:\d+:\d+: error: read of G\[-1\] is out of bounds for its shape 4"
    with pytest.raises(Failed, match=message):
        run(elementwise(body, "index", G="4"), [x, x, x[:4]], schedule, ["--sanitize"])


def test_sanitize_poisons_temporaries():
    body = nest("B", {"i": 4}, copy("%T[%vi]", "%Y[%vi]"))
    program = function({"Y": "4"}, body, temporaries={"T": "4"}, element="f32")
    assert np.isnan(run(program, flags=["--sanitize"])[0]).all()


@pytest.mark.parametrize(
    ("size", "message"),
    [(-1, "a size is negative or too large"), (2**62, "too large"), (2**50, "there is no memory")],
)
def test_a_buffer_that_cannot_be_allocated(size, message):
    program = """func.func @f(%n: index, %I: memref<index>) -> i32 {
      %T = tir.alloc_buffer "T" (%n) : memref<?xi32>
      %i = tir.load %I[] : memref<index>
      %t = tir.load %T[%i + %i * %i] : memref<?xi32>
      tir.store %t, %T[%i] : memref<?xi32>
      return %t : i32
    }"""
    with pytest.raises(Failed, match=rf"mlir:2:\d+: error: cannot allocate buffer T .*{message}"):
        run(program, [np.int64(size)])


def test_an_assertion_fails_the_call():
    program = 'func.func @f(%ok: i1) -> i1 {\ncf.assert %ok, "not {} ok"\nreturn %ok : i1\n}'
    assert run(program, [np.True_])[0]
    with pytest.raises(Failed, match=r"program.mlir:2:1: error: not \{\} ok"):
        run(program, [np.False_])


def test_a_crash_is_a_message():
    program = "func.func @f(%x: i32) -> i32 {\n%y = arith.constant 7 : i32\n"
    program += "%q = arith.divsi %y, %x : i32\nreturn %q : i32\n}"
    with pytest.raises(Failed, match="division by zero"):
        run(program, [np.int32(0)], flags=["--trust-accesses"])
