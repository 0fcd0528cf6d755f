# RUN: %pytest %s
"""Programs at the edge of what the analyses understand, which must be accepted and right."""

import numpy as np
import pytest
from harness import expect, integers, tool
from programs import combine, copy, function, nest, steps

KINDS = [None, "unroll $i", "vectorize $i", "parallel $i", "split $i by [?, 3]; vectorize $i_1"]


@pytest.mark.parametrize("schedule", KINDS)
def test_arithmetic_wraps(schedule):
    factor = -7046029254386353131
    body = f"""%k = arith.constant {factor} : index
      %h = arith.muli %vi, %k : index
      %coin = arith.cmpi sgt, %h, %c0 : index
      scf.if %coin {{ tir.if (%vi < 12) {{ {copy("%X[%h mod 7]", "%Y[%vi]")} }} }}"""
    i, x = np.arange(16), integers(7)
    program = function({"X": "7", "Y": "16"}, nest("B", {"i": 16}, body))
    wanted = np.where((i * factor > 0) & (i < 12), x[i * factor % 7], 0)
    expect(program, [x], schedule and steps(schedule), wanted)


@pytest.mark.parametrize("schedule", KINDS)
@pytest.mark.parametrize(
    ("relation", "limit"), [("<=", 2**63 - 1), ("<=", -(2**63)), (">", -(2**63)), (">", 4)]
)
def test_guard_with_an_extreme_limit(limit, relation, schedule):
    block = nest("B", {"i": 8}, copy("%X[%vi]", "%Y[%vi]"), where=f"%i {relation} %limit")
    program = function({"X": "8", "Y": "8"}, block).replace("@f(", "@f(%limit: index, ")
    x, runs = integers(8), (np.arange(8) <= limit) == (relation == "<=")
    expect(program, [np.int64(limit), x], schedule and steps(schedule), np.where(runs, x, 0))


def test_producer_that_writes_in_both_arms():
    pad = f"""tir.if (%vi >= 1, %vi < 12) {{ {copy("%X[%vi - 1]", "%T[%vi]")} }}
              else {{ tir.store %zero, %T[%vi] }}"""
    program = function(
        {"X": "11", "Y": "11"},
        nest("pad", {"i": 13}, pad),
        nest("blur", {"j": 11}, combine("addi", "%T[%vj]", "%T[%vj + 2]", "%Y[%vj]")),
        temporaries={"T": "13"},
    )
    x = integers(11)
    schedule = steps("split $j by [?, 4]; compute_at @pad at $j_0; parallel $j_0")
    expect(program, [x], schedule, np.pad(x, 1)[:-2] + np.pad(x, 1)[2:])


def test_scratch_that_is_written_in_both_arms():
    body = f"""%x = tir.load %X[%vi]
      %positive = arith.cmpi sgt, %x, %zero : i32
      scf.if %positive {{ tir.store %x, %T[] }} else {{ tir.store %zero, %T[] }}
      {combine("addi", "%T[]", "%T[]", "%Y[%vi]")}"""
    program = function({"X": "9", "Y": "9"}, nest("B", {"i": 9}, body), temporaries={"T": ""})
    x = integers(9)
    expect(program, [x], steps("parallel $i"), 2 * np.maximum(x, 0))


def test_scratch_that_two_writes_fill():
    program = function(
        {"X": "5x8", "Y": "5x8"},
        "tir.for parallel %i in 5 { tir.store %zero, %T[0]",
        "tir.for %j in 8 {",
        combine("addi", "%T[%j]", "%X[%i, %j]", "%T[%j + 1]"),
        "tir.store %result, %Y[%i, %j] }}",
        temporaries={"T": "9"},
    )
    x = integers(5, 8)
    expect(program, [x], None, x.cumsum(1))


def test_call_of_a_scalar_helper():
    body = "%x = tir.load %X[%vi]\n%y = func.call @square(%x) : (i32) -> i32\ntir.store %y, %Y[%vi]"
    program = function({"X": "9", "Y": "9"}, nest("B", {"i": 9}, body))
    helper = "func.func private @square(%x: i32) -> i32 {\n%y = arith.muli %x, %x : i32\n"
    x = integers(9)
    expect(program + helper + "return %y : i32 }", [x], steps("parallel $i"), x * x)


@pytest.mark.parametrize("offset", [8, 7])
def test_subviews(offset):
    low, high = (f"memref<8xi32, strided<[1], offset: {at}>>" for at in (0, offset))
    program = function(
        {"X": "16"},
        f"%low = memref.subview %X [0] [8] [1] : memref<16xi32> to {low}",
        f"%high = memref.subview %X [{offset}] [8] [1] : memref<16xi32> to {high}",
        f"tir.for parallel %i in 8 {{ {copy(f'%low[%i] : {low}', f'%high[%i] : {high}')} }}",
    )
    x = integers(16)
    if offset == 8:
        expect(program, [x], None, np.tile(x[:8], 2))
    else:
        assert "views that may overlap" in tool("tir-opt", "--tir-verify", stdin=program).stderr


@pytest.mark.parametrize("op", ['tir.check %ok, "too far"', "tir.assume %ok"])
def test_a_check_is_a_fact(op):
    """The halves are apart only because the check says so."""
    body = nest("B", {"i": "%n"}, copy("%X[%vi]", "%X[%vi + 8]"))
    fact = f"%c8 = arith.constant 8 : index\n%ok = arith.cmpi sle, %n, %c8 : index\n{op}"
    checked, unchecked = (
        function({"X": "16"}, *lines)
        .replace("@f(", "@f(%n: index, ")
        .replace("for", "for parallel")
        for lines in ([fact, body], [body, fact])
    )
    x = integers(16)
    expect(checked, [np.int64(8), x], None, np.tile(x[:8], 2))
    assert "cannot run in parallel" in tool("tir-opt", "--tir-verify", stdin=unchecked).stderr


def test_clamp():
    body = """%x = tir.load %X[%vi]
      %five = arith.constant 5.0 : f32
      %y = math.clampf %x to [%zero, %five] : f32
      tir.store %y, %Y[%vi]"""
    program = function({"X": "9", "Y": "9"}, nest("B", {"i": 9}, body), element="f32")
    x = integers(9, dtype=np.float32)
    expect(program, [x], steps("vectorize $i"), x.clip(0, 5))
