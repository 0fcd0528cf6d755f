# RUN: %pytest %s
"""Gathers, scatters, bitcasts and the casts of the quant dialect."""

import numpy as np
import pytest
from harness import EMULATED, Failed, integers, run

ON_BOTH = pytest.mark.parametrize("flags", [["--check"], EMULATED], ids=["cpu", "emulator"])


def function(arguments, result, op):
    names = ", ".join(f"%a{i}: {each}" for i, each in enumerate(arguments))
    return f"func.func @main({names}) -> {result} {{\n%r = {op}\nreturn %r : {result}\n}}"


def gather(source, indices, result, dims):
    op = f"tensor.gather %a0[%a1] gather_dims({dims}) : ({source}, {indices}) -> {result}"
    return function([source, indices], result, op)


def scatter(source, dest, indices, dims):
    op = f"tensor.scatter %a0 into %a1[%a2] scatter_dims({dims}) unique"
    types = [source, dest, indices]
    return function(types, dest, f"{op} : ({', '.join(types)}) -> {dest}")


X = integers(5, 21, 7, dtype=np.float32)
PAIRS = np.array([[[4, 0], [1, 6], [0, 0]], [[2, 3], [3, 2], [4, 6]]], np.int32)


@ON_BOTH
@pytest.mark.parametrize("slices", ["?x3x21", "?x3x1x21x1"])
def test_gather_and_scatter(slices, flags):
    whole, indices, slices = "tensor<?x21x7xf32>", "tensor<?x3x2xi32>", f"tensor<{slices}xf32>"
    (taken,) = run(gather(whole, indices, slices, [0, 2]), [X, PAIRS], flags=flags)
    np.testing.assert_array_equal(taken.reshape(2, 3, 21), X[PAIRS[..., 0], :, PAIRS[..., 1]])
    (put,) = run(scatter(slices, whole, indices, [0, 2]), [taken + 100, X, PAIRS], flags=flags)
    expected = X.copy()
    expected[PAIRS[..., 0], :, PAIRS[..., 1]] += 100
    np.testing.assert_array_equal(put, expected)
    with pytest.raises(Failed, match="has a size 1, where its indices and its destination need 2"):
        run(scatter(slices, whole, indices, [0, 2]), [taken[:1], X, PAIRS], flags=flags)


@pytest.mark.parametrize("index", [-1, 5])
def test_indices_are_checked(index):
    whole, indices, slices = "tensor<5x21x7xf32>", "tensor<1x1xindex>", "tensor<1x21x7xf32>"
    at = np.array([[index]])
    with pytest.raises(Failed, match=rf"program.mlir:2:\d+: error: .*\[{index}, "):
        run(gather(whole, indices, slices, [0]), [X, at])
    with pytest.raises(Failed, match=rf"program.mlir:2:\d+: error: .*\[{index}, "):
        run(scatter(slices, whole, indices, [0]), [X[:1], X, at])


@pytest.mark.parametrize(
    ("source", "result", "dtypes"),
    [
        ("5x?x7xf32", "?x21x7xi32", ("f4", "i4")),
        ("?x?x?xui16", "?x?x?xf16", ("u2", "f2")),
        ("*xf64", "*xui64", ("f8", "u8")),
        ("*xi32", "5x21x7xf32", ("i4", "f4")),
    ],
)
def test_bitcast(source, result, dtypes):
    source, result, x = f"tensor<{source}>", f"tensor<{result}>", abs(X).astype(dtypes[0])
    (y,) = run(function([source], result, f"tensor.bitcast %a0 : {source} to {result}"), [x])
    np.testing.assert_array_equal(y, x.view(dtypes[1]), strict=True)


BLOCKS = np.array([[0.5, 0.25], [2.0, 1.0]]), np.array([[1, -2], [30, 0]])


@ON_BOTH
@pytest.mark.parametrize(
    ("shape", "parameters", "scale", "zero", "limits"),
    [
        ("?x42", "i8:f32, 0.25:-3", 0.25, -3, (-128, 127)),
        ("*", "u8<10:200>:f32, 0.5:130", 0.5, 130, (10, 200)),
        ("?x42", "i16:f32:0, {0.5:1, 0.25, 2.0:-7, 4.0}", [[0.5], [0.25], [2], [4]],
         [[1], [0], [-7], [0]], (-32768, 32767)),
        ("4x42", "i8:f32:{0:2, 1:21}, {{0.5:1, 0.25:-2}, {2.0:30, 1.0}}",
         *(x.repeat(2, 0).repeat(21, 1) for x in BLOCKS), (-128, 127)),
    ],
    ids=["tensor", "unranked", "channel", "block"],
)  # fmt: skip
def test_quant_casts(shape, parameters, scale, zero, limits, flags):
    storage = "ui8" if parameters[0] == "u" else parameters.partition(":")[0]
    real, stored = f"tensor<{shape}xf32>", f"tensor<{shape}x!quant.uniform<{parameters}>>"
    signless = f"tensor<{shape}x{storage.removeprefix('u')}>"
    program = f"""func.func @main(%x: {real}) -> ({stored}, {real}, {signless}) {{
      %q = quant.qcast %x : {real} to {stored}
      %bits = quant.scast %q : {stored} to {signless}
      %again = quant.scast %bits : {signless} to {stored}
      %y = quant.dcast %again : {stored} to {real}
      return %q, %y, %bits : {stored}, {real}, {signless}
    }}"""
    x = np.linspace(-70, 70, 168, dtype=np.float32).reshape(4, 42)
    q, y, bits = run(program, [x], flags=flags, outputs=3)
    expected = np.trunc(x / np.float32(scale) + np.float32(zero)).clip(*limits)
    assert q.dtype.kind == parameters[0] and bits.dtype.kind == "i"
    np.testing.assert_array_equal(q, expected)
    np.testing.assert_array_equal(bits.view(q.dtype), expected)
    np.testing.assert_array_equal(y, (expected - zero) * scale)
