# RUN: %pytest %s
"""The errors that docs/linalg.md states, against double precision."""

import math
import re

import numpy as np
import pytest
from harness import ROOT, run, tool

FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
SIGMOID = """%one = arith.constant 1.0 : f32
    %negated = arith.negf %x : f32
    %power = math.exp %negated : f32
    %sum = arith.addf %power, %one : f32
    %y = arith.divf %one, %sum : f32"""
SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1e30, -1e30], np.float32)


def program(name):
    body = SIGMOID if name == "sigmoid" else f"%y = math.{name} %x : f32"
    return f"""func.func @main(%X: tensor<?xf32>) -> tensor<?xf32> {{
      %Y = linalg.map ins(%X : tensor<?xf32>) outs(%X : tensor<?xf32>) (%x: f32, %old: f32) {{
        {body}
        linalg.yield %y : f32 }}
      return %Y : tensor<?xf32> }}"""


def evaluate(name, x):
    with np.errstate(all="ignore"):
        exact = FUNCTIONS[name](x.astype(np.float64))
        return run(program(name), [x])[0], exact, exact.astype(np.float32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_error(name):
    x = np.arange(0, 2**32, 2039, dtype=np.uint32).view(np.float32)
    actual, exact, rounded = evaluate(name, x[~np.isnan(x)])
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~is_finite], rounded[~is_finite])
    error = abs(actual[is_finite] - exact[is_finite])
    # A result that would be subnormal may be 0.
    tiny = np.finfo(np.float32).tiny
    is_normal = abs(exact[is_finite]) >= 2 * tiny
    assert error[~is_normal].max(initial=0) <= 2 * tiny
    worst = (error / np.spacing(abs(rounded[is_finite])))[is_normal].max()
    stated = re.search(rf"\| `?{name}`?.*?\| (\d+) \|", (ROOT / "docs" / "linalg.md").read_text())
    assert worst <= int(stated[1])


@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values(name):
    actual, exact, rounded = evaluate(name, SPECIAL)
    np.testing.assert_array_equal(actual[:5], rounded[:5])
    np.testing.assert_allclose(actual, rounded, rtol=1e-6)
    np.testing.assert_array_equal(np.signbit(actual[exact == 0]), np.signbit(exact[exact == 0]))


def test_remainder_is_exact():
    text = """func.func @main(%X: tensor<?xf32>, %Y: tensor<?xf32>) -> tensor<?xf32> {
      %Z = linalg.map { arith.remf } ins(%X, %Y : tensor<?xf32>, tensor<?xf32>)
        outs(%X : tensor<?xf32>)
      return %Z : tensor<?xf32> }"""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2**32, 1 << 18, np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        # Near whole multiples, where a rounded quotient would be one too great.
        x = y * np.round(2 ** rng.uniform(0, 32, y.size)).astype(np.float32)
        x, y = (np.append(a, b) for a, b in zip((x, y), np.meshgrid(SPECIAL, SPECIAL), strict=True))
        np.testing.assert_array_equal(run(text, [x, y])[0], np.fmod(x, y))


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"sin", "cos", "tan"}))
def test_no_call(name):
    lowered = tool("tir-opt", "--tir-to-llvm-pipeline", stdin=program(name)).stdout
    assert "llvm.intr.fma" in lowered
    assert not re.search(r"(@|intr\.)(exp|log|tanh|erf)f?\b", lowered)


def test_one_call_is_better_than_many_calls_of_fma():
    lowered = tool("tir-opt", "--tir-to-llvm-pipeline=cpu=x86-64", stdin=program("exp")).stdout
    assert "llvm.intr.exp" in lowered
    assert "llvm.intr.fma" not in lowered
