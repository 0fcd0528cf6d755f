# RUN: %pytest %s
"""A cast from a float to an integer saturates, and takes NaN to 0, wherever it runs."""

import math

import ml_dtypes
import numpy as np
import pytest
from harness import run, run_on_gpus

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
CASTS = [(sign, bits) for sign in "su" for bits in (8, 16, 32, 64)]


def get_hard_values(dtype):
    ends = [sign * 2.0**power for power in (0, 7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1)]
    others = [0, -0.0, 0.5, -0.9, 126.7, -128.9, 255.5, 1e300, -1e300, np.inf, -np.inf, np.nan]
    with np.errstate(over="ignore"):
        ends, others = np.array(ends).astype(dtype), np.array(others).astype(dtype)
    bits = ends.view(f"i{ends.itemsize}")
    return np.concatenate([ends, (bits - 1).view(dtype), (bits + 1).view(dtype), others, -others])


def saturate(value, sign, bits):
    least = -(2 ** (bits - 1)) if sign == "s" else 0
    return 0 if math.isnan(value) else int(min(max(value, least), least + 2**bits - 1))


@pytest.mark.parametrize("kind", ["", "vectorized", 'bound "threadIdx.x"'])
@pytest.mark.parametrize("element", FLOATS)
def test_casts_saturate(element, kind):
    x = get_hard_values(FLOATS[element])
    types = [f"memref<{x.size}xi{bits}>" for _, bits in CASTS]
    body = "".join(
        f"%r{n} = arith.fpto{sign}i %x : {element} to i{bits} tir.store %r{n}, %R{n}[%i] : {t}\n"
        for n, ((sign, bits), t) in enumerate(zip(CASTS, types, strict=True))
    )
    results = "".join(f", %R{n}: {t}" for n, t in enumerate(types))
    program = f"""func.func @main(%X: memref<{x.size}x{element}>{results}) {{
      tir.for {kind} %i in {x.size} {{ %x = tir.load %X[%i] : memref<{x.size}x{element}>
      {body} }} return }}"""
    count = len(CASTS)
    is_bound = kind.startswith("bound")
    runs = (
        run_on_gpus(program, [x], outputs=count)
        if is_bound
        else [run(program, [x], None, (), count)]
    )
    for outputs in runs:
        for (sign, bits), actual in zip(CASTS, outputs, strict=True):
            actual = actual.view(f"{'i' if sign == 's' else 'u'}{bits // 8}").tolist()
            assert actual == [saturate(float(value), sign, bits) for value in x], (sign, bits)


@pytest.mark.parametrize(
    ("value", "expected"), [("1.0e20", 2**31 - 1), ("-1.0e20", -(2**31)), ("0x7FC00000", 0)]
)
def test_a_constant_is_cast_alike(value, expected):
    program = f"""func.func @main(%R: memref<1xi32>) {{
      %x = arith.constant {value} : f32
      tir.for bound "threadIdx.x" %i in 1 {{
        %r = arith.fptosi %x : f32 to i32  tir.store %r, %R[%i] : memref<1xi32> }}
      return }}"""
    for (actual,) in [run(program), *run_on_gpus(program)]:
        assert actual[0] == expected
